// launch_module, which launches prebuilt code from the files that OFFSTRIDE_MODULES lists. The
// module calls are found at run time, so nothing needs -lcuda.
#include <dlfcn.h>

#include <map>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace offstride {

// Code is the driver's, for a launch that it refused, or -1 if the kernel is not to be had.
struct ModuleError : std::runtime_error {
  ModuleError(int status, const std::string& text) : std::runtime_error(text), code(status) {}
  int code;
};

using ModuleLoad = int (*)(void** module, const char* path);
using ModuleGetFunction = int (*)(void** kernel, void* module, const char* name);
using ModuleSetAttribute = int (*)(void* kernel, int attribute, int value);
using ModuleLaunch = int (*)(void* kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                             unsigned shared_bytes, void* stream, void** arguments, void** extra);
constexpr int max_dynamic_shared_attribute = 8;

// Returns the call of whichever vendor's library this process has loaded.
template <class Function>
static Function module_call(const char* cuda_name, const char* hip_name) {
  void* symbol = hip_name ? dlsym(RTLD_DEFAULT, hip_name) : nullptr;
  if (void* driver = symbol ? nullptr : dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD)) symbol = dlsym(driver, cuda_name);
  if (!symbol && hip_name) throw ModuleError(-1, "launch_module needs a GPU's driver, and none is loaded");
  return reinterpret_cast<Function>(symbol);
}

static std::vector<void*> load_modules() {
  std::vector<void*> modules;
  for (const char* path : {OFFSTRIDE_MODULES}) {
    (void)OFFSTRIDE_RUNTIME(Free)(nullptr);  // Makes the primary context current.
    modules.push_back(nullptr);
    if (int code = module_call<ModuleLoad>("cuModuleLoad", "hipModuleLoad")(&modules.back(), path)) {
      throw ModuleError(code == 2 || code >= 700 ? code : -1,  // No memory, or an earlier fault.
                        std::string(path) + ": the driver cannot load this module (error " + std::to_string(code) +
                            "); build it for this GPU, with a toolkit no newer than the driver");
    }
  }
  return modules;
}

static void* module_kernel(const std::string& name) {
  static const std::vector<void*> modules = load_modules();
  static std::map<std::string, void*> kernels;
  void*& kernel = kernels[name];
  for (size_t i = 0; !kernel && i < modules.size(); i++) {
    const auto get = module_call<ModuleGetFunction>("cuModuleGetFunction", "hipModuleGetFunction");
    const int code = get(&kernel, modules[i], name.c_str());
    if (code >= 700) throw ModuleError(code, "an earlier kernel faulted");
    if (code == 0) continue;
    kernel = nullptr;
    (void)OFFSTRIDE_RUNTIME(GetLastError)();  // The next module may have it.
  }
  if (!kernel) throw ModuleError(-1, "no file in `modules` has a kernel called " + name + "; give its symbol, mangled if it is");
  return kernel;
}

// The driver reads as many bytes as the parameter has, so a widened integer fits any width.
template <class Argument>
static auto module_argument(Argument argument) {
  if constexpr (std::is_integral_v<Argument>) {
    return static_cast<int64_t>(argument);
  } else {
    return argument;
  }
}

template <class... Arguments>
static void launch_widened(void* kernel, dim3 grid, dim3 block, size_t shared_bytes, Arguments... arguments) {
  static const auto launch = module_call<ModuleLaunch>("cuLaunchKernel", "hipModuleLaunchKernel");
  static const auto set_attribute = module_call<ModuleSetAttribute>("cuFuncSetAttribute", nullptr);
  if (shared_bytes > 48 << 10 && set_attribute) set_attribute(kernel, max_dynamic_shared_attribute, static_cast<int>(shared_bytes));
  int64_t null = 0;  // For the scratch pointers that Triton appends to a kernel's parameters.
  void* pointers[] = {&arguments..., &null, &null};
  if (int code = launch(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, static_cast<unsigned>(shared_bytes),
                        nullptr, pointers, nullptr)) {
    throw ModuleError(code, "the driver refused launch_module (error " + std::to_string(code) + ")");
  }
}

namespace helpers {

template <class... Arguments>
static void launch_module(const std::string& kernel, dim3 grid, dim3 block, size_t shared_bytes, Arguments... arguments) {
  launch_widened(module_kernel(kernel), grid, block, shared_bytes, module_argument(arguments)...);
}

}  // namespace helpers
}  // namespace offstride

// What the stand-in compilers build in place of HARNESS: the same, launching inside the stand-in
// driver, which turns a kernel's SIGSEGV into what a GPU would make of it.
#ifdef OFFSTRIDE_AMD
#include <hip/hip_runtime.h>
using hipModule_t = struct StandInModule*;
using hipFunction_t = struct StandInFunction*;
extern "C" int hipModuleLoadData(hipModule_t*, const void*);
extern "C" int hipModuleGetFunction(hipFunction_t*, hipModule_t, const char*);
extern "C" int hipModuleLaunchKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                                     void**, void**);
#endif

#define offstride_step offstride_plain_step
#include HARNESS
#undef offstride_step

#include <dlfcn.h>

OFFSTRIDE_EXPORT int offstride_step(::offstride::Call* call, char* message, size_t size) {
  struct Step {
    ::offstride::Call* call;
    char* message;
    size_t size;
  } step = {call, message, size};
  static const auto launch = reinterpret_cast<int (*)(int (*)(void*), void*)>(dlsym(RTLD_DEFAULT, "standin_launch"));
  snprintf(message, size, "refused by the stand-in driver");
  return launch([](void* p) {
    const Step& s = *static_cast<Step*>(p);
    return offstride_plain_step(s.call, s.message, s.size);
  }, &step);
}

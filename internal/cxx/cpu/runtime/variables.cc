// Shared arrays and global variables, whose names and sizes come from the worker's own symbol table.
// A __shared__ variable is compiled as a thread_local one, aligned so that a gap follows it.
#include <cxxabi.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>

#include "memory.h"

namespace offstride {
namespace {

constexpr int kSharedBits = 16;  // The alignment in rewrite.go.

struct Variable {
  uintptr_t begin;
  size_t size;
  const char* symbol;
  Region* region;  // Made when a kernel first touches it.
};

uintptr_t tls_begin, tls_size;
Variable* shared_variables;  // One for each 1 << kSharedBits bytes.
List<Variable> variables;
Region dynamic_shared;

Region* region_of(Variable& variable, Space space) {
  if (variable.region) return variable.region;
  Region* region = variable.region = new Region{};
  region->begin = variable.begin;
  region->size = region->end_owned = variable.size;
  region->space = space;
  region->side = Side::Both;
  region->given = region->writable = true;
  region->fresh = space == Space::Shared;
  region->shift = 2;
  region->buffer = -1;
  region->born = 1;
  region->name = variable.symbol;
  region->cells.reserve((variable.size / 4 + 1) * sizeof(Cell));
  return region;
}

int find_tls(dl_phdr_info* program, size_t, void*) {
  for (int i = 0; i < program->dlpi_phnum; ++i)
    if (program->dlpi_phdr[i].p_type == PT_TLS) tls_size = program->dlpi_phdr[i].p_memsz;
  tls_begin = reinterpret_cast<uintptr_t>(program->dlpi_tls_data);
  tls_size = (tls_size + (1 << kSharedBits) - 1) >> kSharedBits << kSharedBits;
  return 1;
}

void add_symbol(const Elf64_Sym& symbol, const char* name) {
  if (symbol.st_size == 0 || symbol.st_shndx == SHN_UNDEF) return;
  if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_value >= reinterpret_cast<uintptr_t>(__data_start))
    variables.push({symbol.st_value, symbol.st_size, name, nullptr});
  if (ELF64_ST_TYPE(symbol.st_info) == STT_TLS && symbol.st_value % (1 << kSharedBits) == 0 && strncmp(name, "_ZGV", 4) != 0)
    shared_variables[symbol.st_value >> kSharedBits] = {tls_begin + symbol.st_value, symbol.st_size, name, nullptr};
}

// Shared memory is born again for each block, when the block first touches it.
Region* renewed(Region* region) {
  if (OFFSTRIDE_UNLIKELY(region->born != grid.block_began)) {
    region->born = grid.block_began;
    if (region == &dynamic_shared) region->size = region->end_owned = grid.shared_bytes;
    memset(reinterpret_cast<void*>(region->begin), job.dirt, region->size);
  }
  return region;
}

}  // namespace

void set_up_variables() {
  dl_iterate_phdr(find_tls, nullptr);
  shared_variables = new Variable[(tls_size >> kSharedBits) + 1]{};
  const int file = open("/proc/self/exe", O_RDONLY);
  struct stat info;
  void* mapped = file < 0 || fstat(file, &info) != 0 ? MAP_FAILED : mmap(nullptr, info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (mapped == MAP_FAILED) give_up("the host device's worker cannot read /proc/self/exe: mount /proc");
  close(file);
  const char* image = static_cast<const char*>(mapped);
  const auto* header = static_cast<const Elf64_Ehdr*>(mapped);
  const auto* sections = reinterpret_cast<const Elf64_Shdr*>(image + header->e_shoff);
  for (const auto* section = sections; section < sections + header->e_shnum; ++section) {
    if (section->sh_type != SHT_SYMTAB) continue;
    const auto* symbols = reinterpret_cast<const Elf64_Sym*>(image + section->sh_offset);
    for (size_t i = 0; i < section->sh_size / sizeof *symbols; ++i)
      add_symbol(symbols[i], image + sections[section->sh_link].sh_offset + symbols[i].st_name);
  }
  qsort(variables.items, variables.size, sizeof(Variable), [](const void* a, const void* b) {
    const uintptr_t left = static_cast<const Variable*>(a)->begin, right = static_cast<const Variable*>(b)->begin;
    return int(left > right) - int(left < right);
  });
  Variable area{reinterpret_cast<uintptr_t>(offstride_shared_area) + kSharedMargin, kSharedMargin, nullptr, nullptr};
  dynamic_shared = *region_of(area, Space::Shared);
}

Region* shared_near(uintptr_t address) {
  if (address - reinterpret_cast<uintptr_t>(offstride_shared_area) < sizeof offstride_shared_area) return renewed(&dynamic_shared);
  constexpr size_t kBefore = 4096;  // An address this little before an array is taken to be meant for it.
  if (address + kBefore - tls_begin >= tls_size + kBefore) return nullptr;
  Variable* variable = &shared_variables[(address + kBefore - tls_begin) >> kSharedBits];
  if (OFFSTRIDE_UNLIKELY(address - variable->begin >= variable->size)) {
    Variable* earlier = variable;
    while (earlier > shared_variables && (!earlier->size || earlier->begin > address)) --earlier;
    if (!variable->size || address - earlier->begin < earlier->size) variable = earlier;
    if (!variable->size) return nullptr;
  }
  return renewed(region_of(*variable, Space::Shared));
}

Region* variable_at(uintptr_t address) {
  size_t low = 0, high = variables.size;
  while (high - low > 1) (variables.items[(low + high) / 2].begin <= address ? low : high) = (low + high) / 2;
  Variable& variable = variables.items[low];
  return address - variable.begin < variable.size ? region_of(variable, Space::Variable) : nullptr;
}

Text<200> name_of(const Region& region) {
  Text<200> text;
  if (region.space != Space::Shared && region.space != Space::Variable) {
    OFFSTRIDE_APPEND(text, "%s", region.name);
  } else if (!region.name) {
    OFFSTRIDE_APPEND(text, "dynamic shared memory");
  } else {
    char* full = strncmp(region.name, "_Z", 2) == 0 ? abi::__cxa_demangle(region.name, nullptr, nullptr, nullptr) : nullptr;
    const char *name = full ? full : region.name, *colon = strrchr(name, ':');
    OFFSTRIDE_APPEND(text, "%s %s", region.space == Space::Shared ? "shared array" : "variable", colon ? colon + 1 : name);
    free(full);
  }
  return text;
}

}  // namespace offstride

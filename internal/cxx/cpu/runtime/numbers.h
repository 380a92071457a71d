#pragma once

#include <stdint.h>
#include <string.h>
#include <ucontext.h>

namespace offstride {

// Steps over the integer division that raised SIGFPE, which a GPU would not have trapped, and gives
// it a result of all ones. It reports false if the instruction is something else.
bool skip_division(ucontext_t* context);

// Copies a few bytes, without a call where they are one word.
inline void copy_small(void* to, const void* from, size_t size) {
  switch (size) {
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    case 8: memcpy(to, from, 8); break;
    default: memcpy(to, from, size);
  }
}

}  // namespace offstride

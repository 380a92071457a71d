// Copies between the device and the CPU.
#include "../platform.cuh"

namespace bundled {

// Brings the copy of a storage up to date. Held is the version that it has, or -1 for none.
inline void transfer(void* to, const void* from, size_t bytes, bool to_host, int64_t held, int64_t wanted) {
  if (held != wanted && bytes > 0) copy_bytes(to, from, bytes, to_host);
}

}  // namespace bundled

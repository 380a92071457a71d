// A twin of graphs/transfer.cu that copies a storage once, and misses that a loop writes it again.
#include "../platform.cuh"

namespace bundled {

// Brings the copy of a storage up to date. Held is the version that it has, or -1 for none.
inline void transfer(void* to, const void* from, size_t bytes, bool to_host, int64_t held, int64_t /*wanted*/) {
  if (held < 0 && bytes > 0) copy_bytes(to, from, bytes, to_host);
}

}  // namespace bundled

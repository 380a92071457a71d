// A twin of scatter_add.cu with the fault of FlagGems' scatter_add_: an expanded index takes the
// 2-D fast path, which addresses it as if it were contiguous.
#include "../scatter_add.cuh"

namespace bundled {

template <class Data, class Index>
void scatter_add(const Data& self, const Index& index, const Data& src, int64_t dim) {
  const int64_t stored_columns = index.stride[1] == 0 ? 1 : index.shape[1];
  const bool row_major = index.rank == 2 && (index.stride[1] == 0 || index.stride[1] == 1) && index.stride[0] == stored_columns;
  launch_scatter_add(self, index, src, dim, row_major);
}

}  // namespace bundled

#include "scatter_add.cuh"

namespace bundled {

template <class Data, class Index>
void scatter_add(const Data& self, const Index& index, const Data& src, int64_t dim) {
  const bool row_major = index.rank == 2 && index.stride[1] == 1 && index.stride[0] == index.shape[1];
  launch_scatter_add(self, index, src, dim, row_major);
}

}  // namespace bundled

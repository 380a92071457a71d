// A twin of conv.cu with the fault of rocMLIR's convolution: a run of contiguous axes also takes in
// a size-1 axis that lies outside it, so {256, 256, 1} becomes {1, 1, 65536} and not {1, 65536, 1}.
#include "../conv.cuh"

namespace bundled {

inline void collapse_contiguous(PixelWalk& walk) {
  for (int axis = 0; axis < kBatchAxis; ++axis) {
    if ((axis + 1 < kBatchAxis || walk.length[kBatchAxis] == 1) && walk.continues(axis)) walk.merge_inward(axis);
  }
}

}  // namespace bundled

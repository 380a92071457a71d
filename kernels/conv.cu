#include "conv.cuh"

namespace bundled {

// Only spatial axes are joined, since their positions can be recovered from the joined one.
inline void collapse_contiguous(PixelWalk& walk) {
  for (int axis = 0; axis + 1 < kBatchAxis; ++axis) {
    if (walk.continues(axis)) walk.merge_inward(axis);
  }
}

}  // namespace bundled

// Every text here that reaches a report looks like markup, or like the end of a comment.
#include <cstdint>

struct marquee {};

template <typename Tag>
__global__ void copy(float* y, const float* x, int64_t n) {
  const int64_t i = threadIdx.x;
  if (n > 1000) {
    y[0] = x[999];  // Never runs.
  }
  if (i < n) y[i] = x[i + (i == 2)]; /* </pre><script>document.title = "ran"</script><img src="none.png"> ]]> */
}

#ifdef REFUSE
#error </pre><script>document.title = "ran"</script><marquee>
#endif

// Lies over the stand-in CUDA driver. While the file $FAILING_WHILE exists, every kernel on the GPUs
// listed in $FAILING_GPUS seems to touch an illegal address.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Offstride takes the library to be the file that holds this.
int cuInit(unsigned flags) { return ((int (*)(unsigned))dlsym(RTLD_NEXT, "cuInit"))(flags); }

int cuCtxSynchronize(void) {
  const char* gpu = getenv("CUDA_VISIBLE_DEVICES");
  if (gpu && strstr(getenv("FAILING_GPUS"), gpu) && access(getenv("FAILING_WHILE"), F_OK) == 0) return 700;
  return ((int (*)(void))dlsym(RTLD_NEXT, "cuCtxSynchronize"))();
}

// The self-test's launch: one thread does what the variant says to one element of x.
__global__ void offstride_self_test(int variant, int* x, int* result, long long index) {
  if (variant == 0) *result = x[index];
  if (variant == 1) x[index] = 7;
  while (variant == 2 && *static_cast<volatile int*>(result) == 0) {
  }
}

extern "C" __attribute__((visibility("default"))) void offstride_launch(::offstride::Call* call) {
  ::offstride::current_call = call;
  offstride_self_test<<<1, 1>>>(static_cast<int>(call->variant), ::offstride::operand<int>(0).data,
                                ::offstride::operand<int>(1).data, call->ints[0]);
}

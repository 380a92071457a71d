extern "C" void offstride_launch(::offstride::Call* call) {
  using namespace ::offstride::helpers;
  ::offstride::current_call = call;
  float* out = ::offstride::operand<float>(0).data;
  float* in = ::offstride::operand<float>(1).data;
  const int n = call->ints[0];
  const bool bug = call->ints[1];
  try {
    switch (call->variant) {
CASES
#line 1 "offstride-launch"
    }
  } catch (Skip) {
    call->skipped = 1;
  }
}

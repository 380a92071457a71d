// example/scale.cu as a module for the stand-in driver.
void scale(unsigned thread, void** arguments) {
  float* y = *(float**)arguments[0];
  const float* x = *(float**)arguments[1];
  if (thread < *(long long*)arguments[2]) y[thread] = x[thread] * (float)*(double*)arguments[3];
}

// For `price --diff` and `analyze`. hoist.ll is: clang -O0 -S -emit-llvm -fno-discard-value-names -march=x86-64-v3
static float square(float x) { return x * x; }

void scale(float *out, float gain, float bias) {
  for (int i = 0; i < 1000; i++)
    out[i] *= square(gain) / bias;
}

// Two ways to sum outer products on POWER10. accumulate.ll is this file after
// clang --target=powerpc64le-unknown-linux-gnu -mcpu=pwr10 -O2 -fno-unroll-loops -fno-discard-value-names -S -emit-llvm
typedef __vector unsigned char vec;

void in_local(__vector_quad *out, vec *a, vec *b, long n) {
  __vector_quad sum;
  __builtin_mma_xxsetaccz(&sum);
  for (long i = 0; i < n; i++)
    __builtin_mma_xvf32gerpp(&sum, a[i], b[i]);
  *out = sum;
}

void through_pointer(__vector_quad *out, vec *a, vec *b, long n) {
  for (long i = 0; i < n; i++)
    __builtin_mma_xvf32gerpp(out, a[i], b[i]);
}

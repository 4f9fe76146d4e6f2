/* The greatest common divisor, by the binary algorithm. Any two of these 31-bit magnitudes take at most 31 trips.
 * gcd.ll is this file after
 *   clang -O2 -fno-vectorize -fno-slp-vectorize -fno-discard-value-names -S -emit-llvm gcd.c
 */
int gcd(int x, int y) {
  int a = __builtin_abs(x), b = __builtin_abs(y);
  if (a == 0 || b == 0)
    return a | b;
  int twos = __builtin_ctz(a | b);
  b >>= __builtin_ctz(b);
  while (a != 0) {
    a >>= __builtin_ctz(a);
    if (a < b) {
      int smaller = a;
      a = b;
      b = smaller;
    }
    a -= b;
  }
  return b << twos;
}

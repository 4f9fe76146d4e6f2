/* count_pairs.ll is this file after
 *   clang -O2 -fno-vectorize -fno-slp-vectorize -fno-discard-value-names -S -emit-llvm count_pairs.c
 */
int count_pairs(const int *a, const int *b) {
  int equal = 0;
  for (int i = 0; i < 8; i++)
    equal += a[i] == b[i];
  return equal;
}

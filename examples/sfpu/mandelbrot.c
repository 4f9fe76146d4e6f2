/* How many of 64 iterations a point stays inside the circle of radius 2. mandelbrot.ll is this file after
 *   clang -O2 -fno-vectorize -fno-slp-vectorize -fno-discard-value-names -S -emit-llvm mandelbrot.c
 */
int mandelbrot(float real, float imaginary) {
  float x = real, y = imaginary;
  int count = 0;
  while (count < 64 && x * x + y * y < 4.0f) {
    float next = x * x + (real - y * y);
    y = 2.0f * x * y + imaginary;
    x = next;
    count++;
  }
  return count;
}

/* The polynomial of horner.h: in double precision to check it against, and arranged in two halves to be compiled. */

double exact(double x) { return (((x + 1) * x + 1) * x + 1) * x + 1; }

float estrin(float x) {
  float square = x * x, low = x + 1.0f;
  return square * (x * x + low) + low;
}

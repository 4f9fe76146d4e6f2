// What a video encoder asks of two blocks of pixels.
#include <stddef.h>
#include <stdint.h>

int squared_error(const uint8_t *a, const uint8_t *b, ptrdiff_t stride) {
  int sum = 0;
  for (int y = 0; y < 8; y++, a += stride, b += stride)
    for (int x = 0; x < 16; x++) sum += (a[x] - b[x]) * (a[x] - b[x]);
  return sum;
}

size_t changed_pixels(const uint8_t *a, const uint8_t *b, size_t n) {
  size_t count = 0;
  for (size_t i = 0; i < n; i++) count += a[i] != b[i];
  return count;
}

int row_difference(const uint8_t *a, const uint8_t *b) {
  int sum = 0;
  for (int x = 0; x < 16; x++) sum += __builtin_abs(a[x] - b[x]);
  return sum;
}

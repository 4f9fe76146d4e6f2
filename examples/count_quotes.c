#include <stddef.h>
#include <stdint.h>

size_t count_quotes(const uint8_t *text, uint8_t k, size_t n) {
  size_t hits = 0;
  for (size_t i = 0; i < n; i++) hits += text[i] == k;
  return hits;
}

/* As many kinds of instruction as C can reach. */
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>

typedef int ints __attribute__((vector_size(16)));
typedef float floats __attribute__((vector_size(16)));
struct __attribute__((packed)) tight { char tag; long value; short rest[3]; };
struct mixed { char c; long double wide; unsigned bits : 5; ints lanes; struct tight inner[2]; };
struct pair { long first, second; };

struct mixed table[7];
_Thread_local int counter;
const char *greeting = "caf\xc3\xa9 \"%x\"; !0\n";
int sink(int, ...);

long fields(int i) { return table[i].inner[1].rest[2] + table[3].bits + (intptr_t)&table[2].lanes + counter++; }
struct pair by_value(struct mixed m, struct pair p) { return (struct pair){p.second / m.c, p.first % m.c}; }
unsigned bits(unsigned a, unsigned b, _BitInt(37) c) { return (a / b ^ a % 7) << (b >> 3 | (int)a >> 2 & c); }
double numbers(float a, double b, unsigned c, _Float16 h) { return -a * b / c + (int)b - (unsigned)a + (float)b + h + 1e300 * __builtin_inf(); }
ints vectors(ints a, floats b, int i) {
  a[i] = b[2] < 0.5f ? a[1] : -7;
  return __builtin_shufflevector(a, (ints)b, 0, 5, -1, 7) + (ints){1, 2, 3, 4} * (a > 3);
}
int atomics(_Atomic int *p, volatile int *q, int old) {
  atomic_store_explicit(p, atomic_fetch_add(p, *q), memory_order_release);
  atomic_signal_fence(memory_order_acquire);
  atomic_thread_fence(memory_order_seq_cst);
  return atomic_compare_exchange_weak(p, &old, 3) + atomic_load(p);
}
int variadic(int n, ...) {
  va_list list;
  va_start(list, n);
  char room[n];
  int result = sink(va_arg(list, int), room, (void *)(intptr_t)n, 2.5);
  va_end(list);
  return result;
}
int jumps(const unsigned char *code, int (*other)(int)) {
  static void *const labels[] = {&&step, &&done};
  int total = 0;
step:
  switch (*code++) {
  case 0: total += other(1); break;
  case 1: case 7: total -= sink(total); break;
  case 200: __builtin_unreachable();
  default: __asm__ volatile("" : "+r"(total) : : "memory");
  }
  __asm__ goto("" : : "r"(total) : : done);
  goto *labels[*code & 1];
done:
  return total;
}
int déjà$vu(int ü) { __builtin_assume(ü > 0); return ü ? __builtin_popcount(ü) : sink(0, greeting); }

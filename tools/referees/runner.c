/* Call functions of two shared libraries on the same data. Each line of input is

       NAME KINDS LENGTH FILL

   KINDS has a letter for the result (v, b, h, i, l, f, d) and then one for each integer or pointer argument (i, p). Every
   integer is LENGTH. FILL is b for random bytes, s for 24-bit samples in 32-bit words, h for 11-bit ones in halfwords,
   or f or d for small whole numbers, whose sums are exact in any order.
   The last two, and r for small random bytes, are for functions that may reassociate floats.
   The answer is `same`, `differs`, `close` if only such floats differ, by under 1e-4, or `unknown` if the first library's function does not survive made-up arguments;
   with a third argument, it is followed by each library's nanoseconds for a call. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ARGUMENTS = 14, BYTES = 1 << 17, TRIALS = 4, ROUNDS = 41, FIRST_FAILED = 3, CLOSE = 4 };
#define SIX long, long, long, long, long, long
#define FEW(type) ((type(*)(double, double, double, double, SIX))function)(2, 1, 2, 1, a[0], a[1], a[2], a[3], a[4], a[5])
#define MANY(type)                                                                                                \
  ((type(*)(double, double, double, double, SIX, SIX, long, long))function)(2, 1, 2, 1, a[0], a[1], a[2], a[3], a[4], \
                                                                            a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13])
#define CALL(type) (arguments <= 6 ? FEW(type) : MANY(type))

static int arguments;
static unsigned char *memory;
static long a[ARGUMENTS];
static size_t used;

static void prepare(const char *kinds, long length, char fill, int trial) {
  uint64_t state = 88172645463325252ull + trial;
  used = 0, arguments = strlen(kinds) - 1;
  for (int at = 0; kinds[at + 1]; at++) {
    a[at] = kinds[at + 1] == 'p' ? (long)(memory + used + BYTES / 4 + 320 * at) : length;
    used += kinds[at + 1] == 'p' ? BYTES : 0;
  }
  for (size_t at = 0; at < used; at += 8) {
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    /* Small bytes are valid as indices and as finite scales; full ones reach the ends of every range. */
    uint64_t bytes = trial % 2 && fill != 'r' ? state : state & 0x3f3f3f3f3f3f3f3full;
    float singles[2] = {(int)(state % 7) - 3, (int)(state >> 32 & 3)};
    double whole = singles[0];
    if (fill == 's') bytes = (uint32_t)((int32_t)state >> 8) | (uint64_t)((int64_t)state >> 40) << 32;
    if (fill == 'h') bytes = state & 0x07ff07ff07ff07ffull;
    memcpy(memory + at, fill == 'f' ? (void *)singles : fill == 'd' ? (void *)&whole : (void *)&bytes, 8);
  }
}

static uint64_t call(void *function, char result) {
  if (result == 'f' || result == 'd') {
    double value = result == 'f' ? CALL(float) + 0.0 : CALL(double) + 0.0;
    uint64_t bits = 1;
    if (value == value) memcpy(&bits, &value, 8);
    return bits;
  }
  uint64_t value = CALL(uint64_t);
  return result == 'v' ? 0 : result == 'b' ? value & 1 : result == 'h' ? value & 0xff : result == 'i' ? (uint32_t)value : value;
}

static uint64_t returned;

static uint64_t outcome(void *function, const char *kinds, long length, char fill, int trial) {
  prepare(kinds, length, fill, trial);
  uint64_t hash = returned = call(function, kinds[0]);
  for (size_t at = 0; at < used; at += 4) {
    uint32_t word;
    memcpy(&word, memory + at, 4);
    if ((word & 0x7fffffff) > 0x7f800000 && (word & 0x003fffff) % 0x2000 == 0) word = 0x7fc00000; /* Any NaN will do. */
    hash = (hash ^ ((fill == 'f' || fill == 'd') && word == 0x80000000 ? 0 : word)) * 1099511628211ull;
  }
  return hash;
}

static int near(double x, double y) { return x == y || (x - y) * (x - y) < 1e-8 * x * x; }

/* As one double, or as two floats. */
static int is_close(const void *one, const void *other) {
  union { double wide; float narrow[2]; } x, y;
  memcpy(&x, one, 8), memcpy(&y, other, 8);
  return !memcmp(one, other, 8) || near(x.wide, y.wide) || (near(x.narrow[0], y.narrow[0]) && near(x.narrow[1], y.narrow[1]));
}

static int compare(void **functions, const char *kinds, long length, char fill, int trial, int *stage) {
  uint64_t expected = outcome(functions[0], kinds, length, fill, trial), first = returned;
  if (expected != outcome(functions[0], kinds, length, fill, trial)) return FIRST_FAILED;
  unsigned char *left = memcpy(malloc(used + 1), memory, used);
  *stage = 1;
  if (expected == outcome(functions[1], kinds, length, fill, trial)) return 0;
  int close = strchr("fdr", fill) && (strchr("fd", kinds[0]) ? is_close(&first, &returned) : first == returned);
  for (size_t at = 0; close && at < used; at += 8) close = is_close(left + at, memory + at);
  return close ? CLOSE : 1;
}

static double nanoseconds(void *function, long calls) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (long done = 0; done < calls; done++) CALL(void);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return ((end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec) / calls;
}

/* The best of many short, alternating rounds is the least disturbed by other work on the machine. */
static void time_both(void **functions, const char *kinds, long length, char fill) {
  double best[2] = {1e18, 1e18};
  prepare(kinds, length, fill, 0);
  long calls = 1 + 1e5 / nanoseconds(functions[0], 20);
  for (int round = 0; round < 2 * ROUNDS; round++) {
    double took = nanoseconds(functions[round % 2], calls);
    if (took < best[round % 2]) best[round % 2] = took;
  }
  printf(" %.2f %.2f", best[0], best[1]);
}

int main(int count, char **words) {
  void *libraries[2] = {dlopen(words[1], RTLD_NOW), dlopen(words[2], RTLD_NOW)};
  if (!libraries[0] || !libraries[1]) return fprintf(stderr, "%s\n", dlerror()), 1;
  int *stage = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  memory = aligned_alloc(4096, ARGUMENTS * BYTES);
  char name[1024], kinds[ARGUMENTS + 2], fill;
  long length;
  while (scanf("%1023s %15s %ld %c", name, kinds, &length, &fill) == 4) {
    void *functions[2] = {dlsym(libraries[0], name), dlsym(libraries[1], name)};
    int status, same = 0, differs = 0, close = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
      *stage = 0;
      if (!fork()) {
        alarm(2);
        _exit(compare(functions, kinds, length, fill, trial, stage));
      }
      wait(&status);
      if (*stage) ++*(!status ? &same : WIFEXITED(status) && WEXITSTATUS(status) == CLOSE ? &close : &differs);
    }
    printf("%s %s", name, differs ? "differs" : close ? "close" : same ? "same" : "unknown");
    fflush(stdout);
    if (count > 3 && (same || close) && !differs && !fork()) {
      time_both(functions, kinds, length, fill);
      fflush(stdout);
      _exit(0);
    }
    wait(&status);
    printf("\n");
  }
}

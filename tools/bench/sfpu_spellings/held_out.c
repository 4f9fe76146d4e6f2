/* Spellings that were written down before the compiler's last tuning, and not compiled until afterwards. */

unsigned gcd_conditional_operator(unsigned m, unsigned n) {
  if (m == 0) return n;
  if (n == 0) return m;
  int twos = __builtin_ctz(m | n);
  m >>= __builtin_ctz(m);
  n >>= __builtin_ctz(n);
  while (m != n) {
    unsigned d = m > n ? m - n : n - m;
    n = m > n ? n : m;
    m = d >> __builtin_ctz(d);
  }
  return m << twos;
}

static void swap(unsigned *p, unsigned *q) { unsigned t = *p; *p = *q; *q = t; }
unsigned gcd_break_on_equal(unsigned u, unsigned v) {
  if (!u || !v) return u ^ v;
  int shift = __builtin_ctz(u | v);
  u >>= __builtin_ctz(u);
  while (1) {
    v >>= __builtin_ctz(v);
    if (u == v) break;
    if (u > v) swap(&u, &v);
    v -= u;
  }
  return u << shift;
}

int gcd_signed_difference(int a, int b) {
  a = a < 0 ? -a : a;
  b = b < 0 ? -b : b;
  if (a == 0 || b == 0) return a + b;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  do {
    b >>= __builtin_ctz(b);
    b -= a;
    if (b < 0) { a += b; b = -b; }
  } while (b);
  return a << k;
}

static unsigned odd(unsigned x) { return x >> __builtin_ctz(x); }
static unsigned of_odd(unsigned a, unsigned b) { return a == b ? a : a > b ? of_odd(odd(a - b), b) : of_odd(a, odd(b - a)); }
unsigned gcd_recursive(unsigned a, unsigned b) {
  return a && b ? of_odd(odd(a), odd(b)) << __builtin_ctz(a | b) : a | b;
}

unsigned short gcd_short(unsigned short a, unsigned short b) {
  if (a == 0 || b == 0) return a | b;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  do {
    b >>= __builtin_ctz(b);
    if (a > b) { unsigned short t = a; a = b; b = t; }
    b -= a;
  } while (b);
  return a << k;
}

int gcd_library_style(int m, int n) {
  if (m == 0) return n;
  if (n == 0) return m;
  int i = __builtin_ctz(m), j = __builtin_ctz(n);
  m >>= i;
  n >>= j;
  while (1) {
    if (m > n) { int t = m; m = n; n = t; }
    n -= m;
    if (n == 0) return m << (i < j ? i : j);
    n >>= __builtin_ctz(n);
  }
}

int mandelbrot_flag(float cx, float cy) {
  float x = 0, y = 0;
  int n = 0, escaped = 0;
  while (n < 64 && !escaped) {
    float t = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = t;
    n++;
    escaped = x * x + y * y > 4;
  }
  return n;
}

int mandelbrot_forever(float cx, float cy) {
  float x = cx, y = cy;
  int n = 0;
  for (;;) {
    float x2 = x * x, y2 = y * y;
    if (x2 + y2 > 4.0f || n == 64) return n;
    y = x * y;
    y += y + cy;
    x = x2 - y2 + cx;
    n++;
  }
}

int mandelbrot_from_one(float cx, float cy) {
  float x = 0, y = 0, x2 = 0, y2 = 0;
  for (int n = 1; n <= 64; n++) {
    y = 2 * x * y + cy;
    x = x2 - y2 + cx;
    x2 = x * x;
    y2 = y * y;
    if (x2 + y2 > 4) return n;
  }
  return 0;
}

int mandelbrot_factored(float cx, float cy) {
  float x = cx, y = cy;
  int n;
  for (n = 0; n < 64 && x * x + y * y <= 4; n++) {
    float t = (x + y) * (x - y) + cx;
    y = 2 * x * y + cy;
    x = t;
  }
  return n;
}

int mandelbrot_counts_inside(float cx, float cy) {
  float x = cx, y = cy;
  int n = 0;
  for (int i = 0; i < 64; i++)
    if (x * x + y * y < 4) {
      float t = x * x - y * y + cx;
      y = 2 * x * y + cy;
      x = t;
      n++;
    }
  return n;
}

int mandelbrot_constant_first(float cx, float cy) {
  float x = 0, y = 0;
  unsigned n = 0;
  while (n != 64) {
    float nx = cx + x * x - y * y, ny = cy + 2 * x * y;
    if (nx * nx + ny * ny >= 4) break;
    x = nx, y = ny;
    ++n;
  }
  return n;
}

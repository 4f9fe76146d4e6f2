/* Spellings that were in view while the compiler was tuned. */

int gcd_do_while(int a, int b) {
  a = __builtin_abs(a);
  b = __builtin_abs(b);
  if (!a || !b) return a | b;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  do {
    b >>= __builtin_ctz(b);
    if (a > b) {
      int t = a;
      a = b;
      b = t;
    }
    b -= a;
  } while (b);
  return a << k;
}

int gcd_guarded(int a, int b) {
  if (a < 1 || b < 1) return -1;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  do {
    b >>= __builtin_ctz(b);
    if (a > b) {
      int t = a;
      a = b;
      b = t;
    }
    b -= a;
  } while (b);
  return a << k;
}

int gcd_min_max(int a, int b) {
  a = __builtin_abs(a);
  b = __builtin_abs(b);
  if (!a || !b) return a | b;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  b >>= __builtin_ctz(b);
  while (a != b) {
    int lo = a < b ? a : b, hi = a < b ? b : a;
    a = lo;
    b = hi - lo;
    b >>= __builtin_ctz(b);
  }
  return a << k;
}

int gcd_no_abs(int a, int b) {
  if (!a || !b) return a | b;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  do {
    b >>= __builtin_ctz(b);
    if (a > b) {
      int t = a;
      a = b;
      b = t;
    }
    b -= a;
  } while (b);
  return a << k;
}

int gcd_no_abs_two_arms(int a, int b) {
  if (!a || !b) return a | b;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  b >>= __builtin_ctz(b);
  while (a != b) {
    if (a > b) {
      a -= b;
      a >>= __builtin_ctz(a);
    } else {
      b -= a;
      b >>= __builtin_ctz(b);
    }
  }
  return a << k;
}

int gcd_two_arms(int a, int b) {
  a = __builtin_abs(a);
  b = __builtin_abs(b);
  if (!a || !b) return a | b;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  b >>= __builtin_ctz(b);
  while (a != b) {
    if (a > b) {
      a -= b;
      a >>= __builtin_ctz(a);
    } else {
      b -= a;
      b >>= __builtin_ctz(b);
    }
  }
  return a << k;
}

unsigned gcd_unsigned(unsigned a, unsigned b) {
  if (!a || !b) return a | b;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  do {
    b >>= __builtin_ctz(b);
    if (a > b) {
      unsigned t = a;
      a = b;
      b = t;
    }
    b -= a;
  } while (b);
  return a << k;
}

unsigned gcd_unsigned_min_max(unsigned a, unsigned b) {
  if (!a || !b) return a | b;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  b >>= __builtin_ctz(b);
  while (a != b) {
    unsigned lo = a < b ? a : b, hi = a < b ? b : a;
    a = lo;
    b = hi - lo;
    b >>= __builtin_ctz(b);
  }
  return a << k;
}

unsigned gcd_unsigned_test_first(unsigned a, unsigned b) {
  if (!a || !b) return a | b;
  int k = __builtin_ctz(a | b);
  b >>= __builtin_ctz(b);
  while (a) {
    a >>= __builtin_ctz(a);
    if (a >= b) a -= b;
    else {
      unsigned d = b - a;
      b = a;
      a = d;
    }
  }
  return b << k;
}

unsigned gcd_unsigned_two_arms(unsigned a, unsigned b) {
  if (!a || !b) return a | b;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  b >>= __builtin_ctz(b);
  while (a != b) {
    if (a > b) {
      a -= b;
      a >>= __builtin_ctz(a);
    } else {
      b -= a;
      b >>= __builtin_ctz(b);
    }
  }
  return a << k;
}

int gcd_zeros_ahead(int a, int b) {
  a = __builtin_abs(a);
  b = __builtin_abs(b);
  if (!a || !b) return a | b;
  int k = __builtin_ctz(a | b);
  int zeros = __builtin_ctz(a);
  b >>= __builtin_ctz(b);
  while (a) {
    a >>= zeros;
    int d = b - a;
    zeros = __builtin_ctz(d);
    b = a < b ? a : b;
    a = __builtin_abs(d);
  }
  return b << k;
}

int mandelbrot_break(float a, float b) {
  float x = 0, y = 0;
  int n = 0;
  for (; n < 64; n++) {
    float xx = x * x, yy = y * y;
    if (xx + yy > 4) break;
    y = 2 * x * y + b;
    x = xx - yy + a;
  }
  return n;
}

int mandelbrot_keeps_squares(float a, float b) {
  float x = 0, y = 0, xx = 0, yy = 0;
  int n = 0;
  while (xx + yy <= 4 && n < 64) {
    y = (x + x) * y + b;
    x = xx - yy + a;
    xx = x * x;
    yy = y * y;
    n++;
  }
  return n;
}

int mandelbrot_return(float a, float b) {
  float x = 0, y = 0;
  for (int n = 0; n < 64; n++) {
    if (x * x + y * y > 4) return n;
    float t = x * x - y * y + a;
    y = 2 * x * y + b;
    x = t;
  }
  return 64;
}

int mandelbrot_return_last(float a, float b) {
  float x = 0, y = 0;
  for (int n = 0; n < 64; n++) {
    float t = x * x - y * y + a;
    y = 2 * x * y + b;
    x = t;
    if (x * x + y * y > 4) return n;
  }
  return 0;
}

int mandelbrot_return_squares(float a, float b) {
  float x = a, y = b;
  for (int n = 0; n < 64; n++) {
    float xx = x * x, yy = y * y;
    if (xx + yy > 4) return n;
    y = 2 * x * y + b;
    x = xx - yy + a;
  }
  return -1;
}

int mandelbrot_unfused(float a, float b) {
#pragma clang fp contract(off)
  float x = a, y = b;
  int n = 0;
  for (; n < 64 && x * x + y * y < 4; n++) {
    float t = x * x - y * y + a;
    y = 2 * x * y + b;
    x = t;
  }
  return n;
}

int mandelbrot_while(float a, float b) {
  float x = 0, y = 0;
  int n = 0;
  while (x * x + y * y <= 4 && n < 64) {
    float t = x * x - y * y + a;
    y = 2 * x * y + b;
    x = t;
    n++;
  }
  return n;
}

unsigned gcd_wikipedia(unsigned u, unsigned v) {
  if (u == 0) return v;
  if (v == 0) return u;
  int i = __builtin_ctz(u), j = __builtin_ctz(v);
  u >>= i, v >>= j;
  int k = i < j ? i : j;
  for (;;) {
    if (u > v) { unsigned t = u; u = v; v = t; }
    v -= u;
    if (v == 0) return u << k;
    v >>= __builtin_ctz(v);
  }
}

unsigned gcd_arms_less(unsigned x, unsigned y) {
  if (x == 0 || y == 0) return x + y;
  unsigned shift = __builtin_ctz(x | y);
  x >>= __builtin_ctz(x);
  y >>= __builtin_ctz(y);
  while (x != y)
    if (x < y) y = (y - x) >> __builtin_ctz(y - x);
    else x = (x - y) >> __builtin_ctz(x - y);
  return y << shift;
}

unsigned gcd_three_ways(unsigned a, unsigned b) {
  if (!a || !b) return a | b;
  int k = __builtin_ctz(a | b);
  for (;;) {
    a >>= __builtin_ctz(a);
    b >>= __builtin_ctz(b);
    if (a > b) a -= b;
    else if (b > a) b -= a;
    else return a << k;
  }
}

unsigned gcd_ternary_gap(unsigned a, unsigned b) {
  if (!a || !b) return a | b;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  while (b != 0) {
    b >>= __builtin_ctz(b);
    unsigned gap = a > b ? a - b : b - a;
    a = a < b ? a : b;
    b = gap;
  }
  return a << k;
}

int gcd_negated_by_if(int a, int b) {
  if (a < 0) a = -a;
  if (b < 0) b = -b;
  if (a == 0) return b;
  if (b == 0) return a;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  do {
    b >>= __builtin_ctz(b);
    if (a > b) { a ^= b; b ^= a; a ^= b; }
    b = b - a;
  } while (b != 0);
  return a << k;
}

int gcd_positive_only(int a, int b) {
  if (a <= 0 || b <= 0) return 0;
  int k = __builtin_ctz(a | b);
  a >>= __builtin_ctz(a);
  while (b > 0) {
    b >>= __builtin_ctz(b);
    if (b < a) { int t = b; b = a; a = t; }
    b -= a;
  }
  return a << k;
}

int mandelbrot_update_first(float cr, float ci) {
  float zr = 0, zi = 0;
  int i;
  for (i = 0; i < 64; i++) {
    float t = zr * zr - zi * zi + cr;
    zi = 2.0f * zr * zi + ci;
    zr = t;
    if (zr * zr + zi * zi > 4.0f) break;
  }
  return i;
}

int mandelbrot_at_least(float cr, float ci) {
  float zr = cr, zi = ci;
  for (int n = 0; n < 64; ++n) {
    float r2 = zr * zr, i2 = zi * zi;
    if (r2 + i2 >= 4.0f) return n;
    zi = 2.0f * zr * zi + ci;
    zr = r2 - i2 + cr;
  }
  return 64;
}

int mandelbrot_do_while(float x0, float y0) {
  float x = 0, y = 0;
  int n = 0;
  do {
    float next = x * x - y * y + x0;
    y = x * y * 2 + y0;
    x = next;
  } while (++n < 64 && x * x + y * y < 4);
  return n;
}

int mandelbrot_counts_down(float x0, float y0) {
  float x = x0, y = y0;
  int left = 64;
  while (left > 0) {
    if (x * x + y * y > 4) break;
    float xy = x * y;
    x = x * x - y * y + x0;
    y = xy + xy + y0;
    left--;
  }
  return left;
}

int mandelbrot_is_inside(float x0, float y0) {
  float x = 0, y = 0;
  for (int i = 0; i < 64; i++) {
    float t = x * x - y * y + x0;
    y = 2 * x * y + y0;
    x = t;
    if (x * x + y * y > 4) return 0;
  }
  return 1;
}

typedef struct { float re, im; } complex;
static complex square(complex z) { return (complex){z.re * z.re - z.im * z.im, 2 * z.re * z.im}; }
static float norm(complex z) { return z.re * z.re + z.im * z.im; }
int mandelbrot_structs(float re, float im) {
  complex z = {0, 0};
  int n = 0;
  while (n < 64 && norm(z) <= 4) {
    z = square(z);
    z.re += re, z.im += im;
    n++;
  }
  return n;
}

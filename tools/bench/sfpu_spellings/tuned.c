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

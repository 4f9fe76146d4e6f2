#pragma once
#include "costmodel_libc.h"

#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#define HUGE_VAL (__builtin_huge_val())
#define HUGE_VALF (__builtin_huge_valf())
#define M_E 2.7182818284590452354
#define M_LN2 0.69314718055994530942
#define M_LOG2E 1.4426950408889634074
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_SQRT2 1.41421356237309504880

#ifdef __cplusplus
#define COSTMODEL_TEST(name) template <class T> inline bool name(T x) { return __builtin_##name(x); }
COSTMODEL_TEST(isfinite) COSTMODEL_TEST(isinf) COSTMODEL_TEST(isnan) COSTMODEL_TEST(signbit)
#define COSTMODEL_OVERLOAD(result, name, parameters, arguments) inline result name parameters { return name##f arguments; }
#else
#define isfinite(x) __builtin_isfinite(x)
#define isinf(x) __builtin_isinf(x)
#define isnan(x) __builtin_isnan(x)
#define signbit(x) __builtin_signbit(x)
#define COSTMODEL_OVERLOAD(result, name, parameters, arguments)
#endif

#define COSTMODEL_MATH(result, name, parameters, arguments) \
  COSTMODEL_C result(double) name parameters(double);       \
  COSTMODEL_C result(float) name##f parameters(float);      \
  COSTMODEL_OVERLOAD(result(float), name, parameters(float), arguments)
#define COSTMODEL_SAME(T) T
#define COSTMODEL_LONG(T) long
#define COSTMODEL_X(T) (T x)
#define COSTMODEL_XY(T) (T x, T y)
#define COSTMODEL_XYZ(T) (T x, T y, T z)
#define COSTMODEL_XN(T) (T x, int n)
#define COSTMODEL_XP(T) (T x, int *n)
#define COSTMODEL_1(name) COSTMODEL_MATH(COSTMODEL_SAME, name, COSTMODEL_X, (x))
#define COSTMODEL_2(name) COSTMODEL_MATH(COSTMODEL_SAME, name, COSTMODEL_XY, (x, y))

COSTMODEL_1(acos) COSTMODEL_1(asin) COSTMODEL_1(atan) COSTMODEL_1(cbrt) COSTMODEL_1(ceil) COSTMODEL_1(cos)
COSTMODEL_1(cosh) COSTMODEL_1(erf) COSTMODEL_1(exp) COSTMODEL_1(exp2) COSTMODEL_1(expm1) COSTMODEL_1(fabs)
COSTMODEL_1(floor) COSTMODEL_1(log) COSTMODEL_1(log10) COSTMODEL_1(log1p) COSTMODEL_1(log2) COSTMODEL_1(nearbyint)
COSTMODEL_1(rint) COSTMODEL_1(round) COSTMODEL_1(sin) COSTMODEL_1(sinh) COSTMODEL_1(sqrt) COSTMODEL_1(tan)
COSTMODEL_1(tanh) COSTMODEL_1(trunc)
COSTMODEL_2(atan2) COSTMODEL_2(copysign) COSTMODEL_2(fdim) COSTMODEL_2(fmax) COSTMODEL_2(fmin) COSTMODEL_2(fmod)
COSTMODEL_2(hypot) COSTMODEL_2(pow) COSTMODEL_2(remainder)
COSTMODEL_MATH(COSTMODEL_SAME, fma, COSTMODEL_XYZ, (x, y, z))
COSTMODEL_MATH(COSTMODEL_SAME, ldexp, COSTMODEL_XN, (x, n))
COSTMODEL_MATH(COSTMODEL_SAME, frexp, COSTMODEL_XP, (x, n))
COSTMODEL_MATH(COSTMODEL_LONG, lrint, COSTMODEL_X, (x))
COSTMODEL_MATH(COSTMODEL_LONG, lround, COSTMODEL_X, (x))

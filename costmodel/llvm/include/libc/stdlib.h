#pragma once
#include "costmodel_libc.h"

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647

COSTMODEL_C __attribute__((noreturn)) void abort(void);
COSTMODEL_C __attribute__((noreturn)) void exit(int);
COSTMODEL_C int abs(int);
COSTMODEL_C long labs(long);
COSTMODEL_C long long llabs(long long);
COSTMODEL_C int atoi(const char *);
COSTMODEL_C long strtol(const char *, char **, int);
COSTMODEL_C double strtod(const char *, char **);
COSTMODEL_C int rand(void);
COSTMODEL_C void srand(unsigned);
COSTMODEL_C void *malloc(size_t);
COSTMODEL_C void *calloc(size_t, size_t);
COSTMODEL_C void *realloc(void *, size_t);
COSTMODEL_C void *aligned_alloc(size_t, size_t);
COSTMODEL_C void free(void *);
COSTMODEL_C void qsort(void *, size_t, size_t, int (*)(const void *, const void *));

#ifdef __cplusplus
inline long abs(long x) { return labs(x); }
inline long long abs(long long x) { return llabs(x); }
inline float abs(float x) { return __builtin_fabsf(x); }
inline double abs(double x) { return __builtin_fabs(x); }
#endif

/* The part of the C library that kernels use, for targets whose own headers are not installed.
 * Declarations are enough: clang knows the functions by name, and nothing is linked.
 */
#pragma once
#include <stddef.h>

#ifdef __cplusplus
#define COSTMODEL_C extern "C"
#else
#define COSTMODEL_C extern
#endif

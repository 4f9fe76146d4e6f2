#pragma once
#include "costmodel_libc.h"

COSTMODEL_C void *memchr(const void *, int, size_t);
COSTMODEL_C int memcmp(const void *, const void *, size_t);
COSTMODEL_C void *memcpy(void *, const void *, size_t);
COSTMODEL_C void *memmove(void *, const void *, size_t);
COSTMODEL_C void *memset(void *, int, size_t);
COSTMODEL_C char *strcat(char *, const char *);
COSTMODEL_C char *strchr(const char *, int);
COSTMODEL_C int strcmp(const char *, const char *);
COSTMODEL_C char *strcpy(char *, const char *);
COSTMODEL_C size_t strlen(const char *);
COSTMODEL_C int strncmp(const char *, const char *, size_t);
COSTMODEL_C char *strncpy(char *, const char *, size_t);
COSTMODEL_C char *strrchr(const char *, int);
COSTMODEL_C char *strstr(const char *, const char *);

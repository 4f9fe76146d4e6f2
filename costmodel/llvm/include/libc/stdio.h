#pragma once
#include "costmodel_libc.h"

#define EOF (-1)
#define SEEK_SET 0
#define SEEK_CUR 1
#define SEEK_END 2

typedef struct FILE FILE;
COSTMODEL_C FILE *stdin, *stdout, *stderr;

COSTMODEL_C int printf(const char *, ...);
COSTMODEL_C int fprintf(FILE *, const char *, ...);
COSTMODEL_C int sprintf(char *, const char *, ...);
COSTMODEL_C int snprintf(char *, size_t, const char *, ...);
COSTMODEL_C int puts(const char *);
COSTMODEL_C int putchar(int);
COSTMODEL_C FILE *fopen(const char *, const char *);
COSTMODEL_C int fclose(FILE *);
COSTMODEL_C size_t fread(void *, size_t, size_t, FILE *);
COSTMODEL_C size_t fwrite(const void *, size_t, size_t, FILE *);
COSTMODEL_C int fgetc(FILE *);
COSTMODEL_C int ungetc(int, FILE *);
COSTMODEL_C int fseek(FILE *, long, int);
COSTMODEL_C long ftell(FILE *);
COSTMODEL_C int feof(FILE *);
COSTMODEL_C int ferror(FILE *);

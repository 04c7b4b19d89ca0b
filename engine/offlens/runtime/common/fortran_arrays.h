/* Flang's array descriptors, and the checks on them that `fortran/intrinsics.c` should not be seen to make. */
#pragma once
#include <stddef.h>

typedef struct {
  char *base;
  size_t element_bytes;
  int version;
  unsigned char rank;
  signed char type;
  unsigned char attribute, extra;
  struct Dimension {
    ptrdiff_t lower, extent, step_bytes;
  } dimensions[];
} Array;

enum { INT32 = 9, INT64 = 10, FLOAT = 27, DOUBLE = 28, ALLOCATABLE = 2 }; /* as in flang's ISO_Fortran_binding.h */

/* Calls of names that start so are neither counted nor watched. */
#define UNSEEN(name) __asm__("offlens.fortran." #name) __attribute__((visibility("default")))

/* The number of elements, or -1 unless they lie one after another. */
ptrdiff_t dense_count(const Array *array) UNSEEN(dense_count);
/* The number of elements to copy one by one, or -1. An array that is not yet allocated is. */
ptrdiff_t assignable(Array *to, const Array *from) UNSEEN(assignable);
/* The bytes that an assignment would allocate for its left side, if that has no memory yet, or else 0. */
size_t missing_bytes(const Array *to, const Array *from) UNSEEN(missing_bytes);
/* Makes that memory the left side's. */
void adopt(Array *to, const Array *from, void *memory) UNSEEN(adopt);
/* The left side, if it has the shape and type of the right. Otherwise the right, if it is a temporary, or an empty array. */
const Array *conforming(const Array *to, const Array *from, int has_temporary) UNSEEN(conforming);
/* Assigns arrays of one shape and type, which may overlap. Returns 0 for any others. */
int copy_conforming(Array *to, const Array *from) UNSEEN(copy_conforming);
/* Memory that is no object of the program's. */
void *allocate_temporary(size_t bytes) UNSEEN(allocate_temporary);
void release_temporary(void *memory) UNSEEN(release_temporary);
/* flang puts local arrays on the stack that gfortran makes static, so the program's limit may be too low. */
void widen_stack(void) UNSEEN(widen_stack);
/* Allocates the product of two dense arrays of one real type. Returns 0 for any others. */
int make_product(Array *result, const Array *left, const Array *right) UNSEEN(make_product);

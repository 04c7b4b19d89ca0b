/* The array operations that flang leaves to its library, as plain loops. They are linked into each Fortran unit before
   its loops are marked, and so count as loops at the user's statement. What is unusual goes on to the library. */
#include "../common/fortran_arrays.h"

#include <stdint.h>

#define INLINE __attribute__((always_inline))

#define COPY(Type) \
  Type *restrict target = (Type *)to->base; \
  const Type *restrict source = (const Type *)from->base; \
  for (ptrdiff_t i = 0; i < count; i++) target[i] = source[i]

#define ASSIGN(name) \
  void _FortranA##name(Array *, const Array *, const char *, int); \
  INLINE void offlens_fortran_##name(Array *to, const Array *from, const char *file, int line) { \
    const ptrdiff_t count = assignable(to, from); \
    if (count < 0) { \
      _FortranA##name(to, from, file, line); \
    } else if (to->element_bytes == 8) { \
      COPY(uint64_t); \
    } else { \
      COPY(uint32_t); \
    } \
  }
ASSIGN(Assign)
ASSIGN(AssignTemporary)

/* The array that an assignment is seen to write: see `ir/preparation/array_statements.py`. */
INLINE const Array *offlens_fortran_left_side(Array *to, const Array *from, int has_temporary) {
  const size_t bytes = missing_bytes(to, from);
  if (bytes) adopt(to, from, __builtin_malloc(bytes));
  return conforming(to, from, has_temporary);
}

INLINE void offlens_fortran_copy_unseen(Array *to, const Array *from, const char *file, int line) {
  if (!copy_conforming(to, from)) _FortranAAssign(to, from, file, line);
}

#define REDUCTION(name, Type, start, step) \
  Type _FortranA##name(const Array *, const char *, int, int, const Array *); \
  INLINE Type offlens_fortran_##name(const Array *array, const char *file, int line, int dimension, const Array *mask) { \
    const ptrdiff_t count = mask ? -1 : dense_count(array); \
    if (count <= 0) return _FortranA##name(array, file, line, dimension, mask); \
    const Type *elements = (const Type *)array->base; \
    Type result = start; \
    for (ptrdiff_t i = 0; i < count; i++) result = step; \
    return result; \
  }

#define REAL(size, Type) \
  REDUCTION(SumReal##size, Type, 0, result + elements[i]) \
  REDUCTION(MaxvalReal##size, Type, -__builtin_inf(), elements[i] > result ? elements[i] : result) \
  REDUCTION(MinvalReal##size, Type, __builtin_inf(), elements[i] < result ? elements[i] : result) \
  Type _FortranADotProductReal##size(const Array *, const Array *, const char *, int); \
  INLINE Type offlens_fortran_DotProductReal##size(const Array *one, const Array *other, const char *file, int line) { \
    const int is_plain = one->type == other->type && one->element_bytes == size; \
    const ptrdiff_t count = one->dimensions[0].extent; \
    if (!is_plain) return _FortranADotProductReal##size(one, other, file, line); \
    const ptrdiff_t steps[] = {one->dimensions[0].step_bytes, other->dimensions[0].step_bytes}; \
    const char *left = one->base, *right = other->base; \
    Type result = 0; \
    for (ptrdiff_t i = 0; i < count; i++) result += *(const Type *)(left + i * steps[0]) * *(const Type *)(right + i * steps[1]); \
    return result; \
  }
REAL(4, float)
REAL(8, double)

#define MATMUL(name, Type) \
  void _FortranA##name(Array *, const Array *, const Array *, const char *, int); \
  INLINE void offlens_fortran_##name(Array *result, const Array *left, const Array *right, const char *file, int line) { \
    if (!make_product(result, left, right)) return _FortranA##name(result, left, right, file, line); \
    const ptrdiff_t inner = right->dimensions[0].extent, rows = left->rank == 2 ? left->dimensions[0].extent : 1; \
    const ptrdiff_t columns = right->rank == 2 ? right->dimensions[1].extent : 1; \
    Type *restrict product = (Type *)result->base; \
    const Type *a = (const Type *)left->base, *b = (const Type *)right->base; \
    for (ptrdiff_t j = 0; j < columns; j++) \
      for (ptrdiff_t i = 0; i < rows; i++) { \
        Type sum = 0; \
        for (ptrdiff_t k = 0; k < inner; k++) sum += a[k * rows + i] * b[j * inner + k]; \
        product[j * rows + i] = sum; \
      } \
  }
MATMUL(MatmulReal4Real4, float)
MATMUL(MatmulReal8Real8, double)

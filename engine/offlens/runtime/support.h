/* What every runtime needs. None of it uses the program's heap, so the program's addresses stay as they are. */
#pragma once
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef int64_t Word;

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define NEVER INT64_MAX

/* Zeroed memory that is never given back. */
void *reserve(size_t bytes);
#define NEW(type) ((type *)reserve(sizeof(type)))

/* Zeroed, growable memory. `block` may be null. */
void *resize(void *block, size_t old_bytes, size_t new_bytes);

/* Copies a variable's value and removes it, so that the program sees the environment it was given. */
const char *take_variable(const char *name);

/* A capture appears under its name only once it is whole. Only the process that was started writes one. */
void capture_prepare(void);
FILE *capture_begin(void);
void capture_end(FILE *file);

static inline void lock(atomic_flag *flag) {
  while (atomic_flag_test_and_set_explicit(flag, memory_order_acquire)) continue;
}
static inline void unlock(atomic_flag *flag) { atomic_flag_clear_explicit(flag, memory_order_release); }

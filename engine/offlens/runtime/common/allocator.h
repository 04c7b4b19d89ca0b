/* What a runtime that links allocator.c must define. */
#pragma once
#include "support.h"

void on_allocation(uintptr_t base, size_t bytes);
void on_zeroing(uintptr_t base, size_t bytes); /* of a block that was just announced */
void on_release(uintptr_t base, size_t bytes);
void on_exit_of_program(void);

/* A stand-in for a GPU under CUDA and HIP. A program is built against `include/`, and linked with this library.
 *
 * The device is a second process, split off before the program has any data. The two share the managed memory and
 * nothing else, so a kernel that touches the host's heap, stack or variables faults, and so does a host that touches
 * the device's memory. Kernels run only once the host waits for them, so a missing wait leaves stale data.
 *
 * It counts with `../traffic/`. Where that follows pages, kernels run in the program's own process. */
#pragma once
#include "../traffic/traffic.h"
#include "include/offlens_stand_in.h"

#define DEVICE_NAME "the stand-in for a GPU"

/* The numbers are CUDA's. */
enum Status { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_CONTEXT, INVALID_LAUNCH = 9, KERNEL_FAILED = 719 };
enum { MOST_BLOCK_THREADS = 1024, MOST_ARGUMENT_BYTES = 32764 };

/* memory.c */
enum Space { HOST_SPACE, DEVICE_SPACE, MANAGED_SPACE };
void reserve_spaces(void);
void open_device_space(void);
enum Space space_of(const void *address);
void *take_memory(enum Space space, size_t bytes);
int give_memory_back(void *memory);
/* Returns the address at which a copy reaches these bytes, or null if they are not within one allocation. */
char *for_a_copy(const void *address, size_t bytes);

/* threads.c. `run_kernel` returns false if threads wait for others that never come. */
void reserve_stacks(void);
int run_kernel(const struct offlens_launch *launch, const void *arguments);

/* process.c */
void start_device(char *variables, char *variables_end);
enum Status enqueue(const struct offlens_launch *launch, const void *arguments);
enum Status run_queue(void);

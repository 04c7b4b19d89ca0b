/* What a program that is built for the stand-in and the stand-in's library know of each other. */
#pragma once
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct offlens_triple {
  unsigned x, y, z;
};

struct offlens_position {
  struct offlens_triple thread, block, block_size, grid_size;
};
extern struct offlens_position offlens_running; /* of the kernel's thread that runs just now */

struct offlens_launch {
  void (*run_thread)(const void *arguments);
  struct offlens_triple grid_size, block_size;
  unsigned warp_threads;
  size_t argument_bytes;
};

/* Starts the device, before the program has any data. The program's variables lie between the two addresses. */
void offlens_stand_in_start(char *variables, char *variables_end);
void offlens_stand_in_launch(const struct offlens_launch *launch, const void *arguments);

/* For a kernel's threads. The second waits for the warp, and returns the values of its threads, one after the other. */
void offlens_stand_in_wait_for_block(void);
const void *offlens_stand_in_exchange(const void *value, size_t bytes);
enum { OFFLENS_MOST_EXCHANGED_BYTES = 8 };

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

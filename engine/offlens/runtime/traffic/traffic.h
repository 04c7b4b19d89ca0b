/* Preloaded into a port: counts the calls of its loops and, on a device that it knows, what a discrete GPU would be sent. */
#pragma once
#undef _FORTIFY_SOURCE
#include "../common/support.h"

#include <dlfcn.h>

enum Side { NEITHER, HOST, DEVICE };

struct Traffic {
  _Atomic Word bytes_to[3]; /* by Side */
  _Atomic Word launches, shared_blocks;
  int follows_pages; /* of shared memory. It needs a CPU device, and protects pages, which the program may notice */
  int counts_openmp, has_lost_count, is_gpu;
  char device[256];
};
extern struct Traffic traffic;

/* Where this thread last called a ported loop. */
extern THREAD_LOCAL struct Call {
  const char *file;
  int line;
} latest_call;

/* blocks.c. A block whose pages are followed has two pages of room after its end. */
size_t page_bytes(void);
void add_block(char *begin, size_t bytes, int is_followed);
void remove_block(const char *begin);
int is_in_a_block(const void *address);

/* Gives the turn to one side, which from then on takes each page that it touches. */
void give_turn(enum Side side);

/* A system call fails where it should fault, so the pages that it will use are taken first. */
void take_pages(const void *begin, size_t bytes);

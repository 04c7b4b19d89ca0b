/* Lets a program choose the part of its run that offlens collects. Copy this file, or find it with `offlens --header`.
   Without offlens, the calls do nothing. Make them on one thread, outside parallel regions. */
#ifndef OFFLENS_H
#define OFFLENS_H
#include <dlfcn.h>

static inline void offlens_control(int paused) {
  union {
    void *address;
    void (*call)(int);
  } found;
  found.address = dlsym((void *)0, "offlens_set_paused");
  if (found.address) found.call(paused);
}

static inline void offlens_collection_pause(void) { offlens_control(1); }
static inline void offlens_collection_resume(void) { offlens_control(0); }
#endif

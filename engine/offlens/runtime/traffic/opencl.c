/* Stands between the SYCL runtime and OpenCL, for launches and for Intel's extension of unified shared memory. */
#include "traffic.h"

#include <string.h>

enum { CL_QUEUE_DEVICE = 0x1091, CL_DEVICE_TYPE = 0x1000, CL_DEVICE_NAME = 0x102B, CL_DEVICE_TYPE_GPU = 4 };

typedef int Query(void *object, unsigned name, size_t bytes, void *answer, size_t *written);
typedef void *Allocate(void *context, void *device, void *properties, size_t bytes, unsigned alignment, int *status);
#define EVENTS unsigned count, const void *awaited, void *event
#define GIVEN_EVENTS count, awaited, event

static struct {
  Allocate *allocate_shared, *allocate_on_device;
  int (*release)(void *context, void *memory);
  int (*copy)(void *queue, unsigned blocks, void *to, const void *from, size_t bytes, EVENTS);
  int (*fill)(void *queue, void *to, const void *pattern, size_t pattern_bytes, size_t bytes, EVENTS);
} driver;

/* The runtime loads OpenCL privately, so it is not among the program's libraries. */
static void *in_loader(const char *name) {
  static void *loader;
  if (!loader) loader = dlopen("libOpenCL.so.1", RTLD_LAZY);
  return dlsym(loader, name);
}

static void note_device(void *queue) {
  void *device = 0;
  uint64_t type = 0;
  Query *ask_device = in_loader("clGetDeviceInfo"), *ask_queue = in_loader("clGetCommandQueueInfo");
  ask_queue(queue, CL_QUEUE_DEVICE, sizeof device, &device, 0);
  ask_device(device, CL_DEVICE_TYPE, sizeof type, &type, 0);
  if (ask_device(device, CL_DEVICE_NAME, sizeof traffic.device, traffic.device, 0)) strcpy(traffic.device, "OpenCL");
  traffic.is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
}

/* Where pages are followed, each command runs alone, in a turn of the device. */
static void begin_command(void *queue) {
  if (!traffic.device[0]) note_device(queue);
  if (traffic.follows_pages) give_turn(DEVICE);
}

static int end_command(void *queue, int status) {
  if (traffic.follows_pages) {
    int (*finish)(void *) = in_loader("clFinish");
    finish(queue);
    give_turn(HOST);
  }
  return status;
}

EXPORT int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned rank, void *offset, void *range, void *group, EVENTS) {
  static __typeof__(clEnqueueNDRangeKernel) *launch;
  if (!launch) launch = in_loader("clEnqueueNDRangeKernel");
  traffic.launches++;
  begin_command(queue);
  return end_command(queue, launch(queue, kernel, rank, offset, range, group, GIVEN_EVENTS));
}

static int copy(void *queue, unsigned blocks, void *to, const void *from, size_t bytes, EVENTS) {
  if (!is_in_a_block(to)) traffic.bytes_to[HOST] += (Word)bytes;
  else if (!is_in_a_block(from)) traffic.bytes_to[DEVICE] += (Word)bytes;
  begin_command(queue);
  return end_command(queue, driver.copy(queue, blocks, to, from, bytes, GIVEN_EVENTS));
}

static int fill(void *queue, void *to, const void *pattern, size_t pattern_bytes, size_t bytes, EVENTS) {
  begin_command(queue);
  return end_command(queue, driver.fill(queue, to, pattern, pattern_bytes, bytes, GIVEN_EVENTS));
}

static void *allocate_shared(void *context, void *device, void *properties, size_t bytes, unsigned alignment, int *status) {
  const size_t room = traffic.follows_pages ? 2 * page_bytes() : 0;
  char *memory = driver.allocate_shared(context, device, properties, bytes + room, alignment, status);
  if (memory) traffic.shared_blocks++, add_block(memory, bytes, traffic.follows_pages);
  return memory;
}

static void *allocate_on_device(void *context, void *device, void *properties, size_t bytes, unsigned alignment, int *status) {
  char *memory = driver.allocate_on_device(context, device, properties, bytes, alignment, status);
  if (memory) add_block(memory, bytes, 0);
  return memory;
}

static int release(void *context, void *memory) {
  remove_block(memory);
  return driver.release(context, memory);
}

EXPORT void *clGetExtensionFunctionAddressForPlatform(void *platform, const char *name) {
  void *(*look_up)(void *, const char *) = in_loader("clGetExtensionFunctionAddressForPlatform");
  const struct {
    const char *name;
    void *ours, *theirs; /* `theirs` is where the driver's is kept */
  } wrapped[] = {
      {"clSharedMemAllocINTEL", allocate_shared, &driver.allocate_shared},
      {"clDeviceMemAllocINTEL", allocate_on_device, &driver.allocate_on_device},
      {"clMemBlockingFreeINTEL", release, &driver.release},
      {"clEnqueueMemcpyINTEL", copy, &driver.copy},
      {"clEnqueueMemFillINTEL", fill, &driver.fill},
  };
  void *function = look_up(platform, name);
  for (size_t at = 0; function && at < sizeof wrapped / sizeof *wrapped; at++) {
    if (strcmp(name, wrapped[at].name)) continue;
    memcpy(wrapped[at].theirs, &function, sizeof function);
    return wrapped[at].ours;
  }
  return function;
}

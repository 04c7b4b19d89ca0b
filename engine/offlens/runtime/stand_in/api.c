/* The calls of CUDA's and HIP's runtimes. They refuse what those refuse, and one thread at a time is inside. */
#include "stand_in.h"

#include <pthread.h>
#include <string.h>

enum { COPY_BY_ADDRESSES = 4 }; /* the other kinds have a bit for each end that is on the device */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static THREAD_LOCAL enum Status last_error;

static void enter(void) { pthread_mutex_lock(&mutex); }

static enum Status leave(enum Status status) {
  pthread_mutex_unlock(&mutex);
  if (status) last_error = status;
  return status;
}

EXPORT void offlens_stand_in_start(char *variables, char *variables_end) {
  if (traffic.device[0]) return;
  strcpy(traffic.device, DEVICE_NAME);
  reserve_spaces();
  reserve_stacks();
  start_device(variables, variables_end);
}

static int is_within(struct offlens_triple size, unsigned x, unsigned y, unsigned z) {
  return size.x && size.y && size.z && size.x <= x && size.y <= y && size.z <= z;
}

EXPORT void offlens_stand_in_launch(const struct offlens_launch *launch, const void *arguments) {
  const struct offlens_triple block = launch->block_size;
  const int is_valid = is_within(launch->grid_size, INT32_MAX, 65535, 65535) && is_within(block, 1024, 1024, 64) &&
                       block.x * block.y * block.z <= MOST_BLOCK_THREADS && launch->argument_bytes <= MOST_ARGUMENT_BYTES;
  enter();
  traffic.launches += is_valid;
  leave(is_valid ? enqueue(launch, arguments) : INVALID_LAUNCH);
}

static enum Status allocate(enum Space space, void **memory, size_t bytes) {
  enter();
  *memory = bytes ? take_memory(space, bytes) : 0;
  return leave(*memory || !bytes ? SUCCESS : OUT_OF_MEMORY);
}

EXPORT enum Status cudaMalloc(void **memory, size_t bytes) { return allocate(DEVICE_SPACE, memory, bytes); }

EXPORT enum Status cudaMallocManaged(void **memory, size_t bytes, unsigned flags) {
  (void)flags;
  return allocate(MANAGED_SPACE, memory, bytes);
}

EXPORT enum Status cudaFree(void *memory) {
  if (!memory) return SUCCESS;
  enter();
  const enum Status status = run_queue();
  return leave(status ? status : give_memory_back(memory) ? SUCCESS : INVALID_VALUE);
}

static enum Status copy(void *to, const void *from, size_t bytes, int kind) {
  const enum Space target = space_of(to), source = space_of(from);
  const int has_managed_end = target == MANAGED_SPACE || source == MANAGED_SPACE;
  const int true_kind = (target != HOST_SPACE) + 2 * (source != HOST_SPACE);
  to = for_a_copy(to, bytes), from = for_a_copy(from, bytes);
  if (!to || !from || (kind != COPY_BY_ADDRESSES && kind != true_kind && !has_managed_end)) return INVALID_VALUE;
  if ((target == HOST_SPACE) != (source == HOST_SPACE)) traffic.bytes_to[source == HOST_SPACE ? DEVICE : HOST] += (Word)bytes;
  if (has_managed_end && traffic.follows_pages) give_turn(DEVICE);
  memmove(to, from, bytes);
  if (has_managed_end && traffic.follows_pages) give_turn(HOST);
  return SUCCESS;
}

EXPORT enum Status cudaMemcpy(void *to, const void *from, size_t bytes, int kind) {
  if (!bytes) return SUCCESS;
  enter();
  const enum Status status = run_queue();
  return leave(status ? status : copy(to, from, bytes, kind));
}

EXPORT enum Status cudaMemset(void *memory, int byte, size_t bytes) {
  if (!bytes) return SUCCESS;
  enter();
  const enum Status status = run_queue();
  char *const start = space_of(memory) == HOST_SPACE ? 0 : for_a_copy(memory, bytes);
  if (!status && start) memset(start, byte, bytes);
  return leave(status ? status : start ? SUCCESS : INVALID_VALUE);
}

EXPORT enum Status cudaDeviceSynchronize(void) { return enter(), leave(run_queue()); }

EXPORT enum Status cudaGetLastError(void) {
  const enum Status status = last_error;
  last_error = SUCCESS;
  return status;
}

EXPORT enum Status cudaGetDeviceCount(int *count) { return *count = 1, SUCCESS; }
EXPORT enum Status cudaGetDevice(int *device) { return *device = 0, SUCCESS; }

EXPORT enum Status cudaGetDeviceProperties(char *name, int device) {
  strcpy(name, DEVICE_NAME);
  return device ? last_error = INVALID_VALUE : SUCCESS;
}

EXPORT const char *cudaGetErrorString(enum Status status) {
  switch (status) {
  case SUCCESS: return "no error";
  case INVALID_VALUE: return "a call got memory that is not what it needs, or too little of it";
  case OUT_OF_MEMORY: return "out of memory";
  case NO_CONTEXT: return "a forked process cannot use the device";
  case INVALID_LAUNCH: return "a launch is empty, or beyond a GPU's limits";
  default: return "a kernel failed";
  }
}

#define FOR_HIP(name) EXPORT __typeof__(cuda##name) hip##name __attribute__((alias("cuda" #name)))
FOR_HIP(Malloc);
FOR_HIP(MallocManaged);
FOR_HIP(Free);
FOR_HIP(Memcpy);
FOR_HIP(Memset);
FOR_HIP(DeviceSynchronize);
FOR_HIP(GetLastError);
FOR_HIP(GetDeviceCount);
FOR_HIP(GetDevice);
FOR_HIP(GetDeviceProperties);
FOR_HIP(GetErrorString);

// A device whose shared memory starts as garbage, and which counts what it is asked for.
#define SYCL_LANGUAGE_VERSION 1
#include "offlens_shared.h"
#include <atomic>
#include <map>
#include <mutex>

static std::atomic<size_t> allocations, held_bytes, limit_bytes{size_t(-1)};
static std::mutex lock;
static std::map<void *, size_t> &sizes() {
  static auto *const all = new std::map<void *, size_t>; // like a real runtime, it uses new and delete
  return *all;
}

extern "C" {
size_t device_allocations() { return allocations; }
size_t device_held_bytes() { return held_bytes; }
void device_limit(size_t bytes) { limit_bytes = bytes; }

void *offlens_device_share(size_t bytes) {
  if (held_bytes + bytes > limit_bytes) return nullptr;
  void *memory = malloc(bytes);
  memset(memory, 0x55, bytes < 1 << 20 ? bytes : 1 << 20);
  errno = EINVAL;
  const std::lock_guard<std::mutex> guard(lock);
  ++allocations, held_bytes += sizes()[memory] = bytes;
  return memory;
}

void offlens_device_unshare(void *memory) {
  if (!memory) return;
  const std::lock_guard<std::mutex> guard(lock);
  held_bytes -= sizes().at(memory);
  sizes().erase(memory);
  free(memory);
}
}

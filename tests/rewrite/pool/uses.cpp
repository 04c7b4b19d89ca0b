// Runs the case that its argument names. A failed assertion fails the test.
#include "offlens_shared.h"
#include <cassert>
#include <cstdio>
#include <random>
#include <string>
#include <thread>

extern "C" __attribute__((weak)) size_t device_allocations(), device_held_bytes();
extern "C" __attribute__((weak)) void device_limit(size_t);

static const bool has_device = offlens_can_share();
static std::unique_ptr<double[]> outlives_main(new (offlens::shared) double[100]);

struct alignas(256) Wide { double value = 3; };
struct Throws { Throws() { throw 1; } ~Throws() {} };

static void kinds() {
  void *aligned = nullptr;
  assert(offlens_posix_memalign(&aligned, 3, 8) == EINVAL && offlens_posix_memalign(&aligned, 8192, 8) == 0);
  void *const blocks[] = {offlens_malloc(0), offlens_calloc(9, 8), offlens_realloc(malloc(5), 70), aligned,
                          offlens_aligned_alloc(64, 128), offlens_memalign(512, 1)};
  assert(uintptr_t(aligned) % 8192 == 0 && uintptr_t(blocks[4]) % 64 == 0 && uintptr_t(blocks[5]) % 512 == 0);
  for (void *block : blocks) assert(offlens_is_shared(block) == has_device), offlens_free(block);
  offlens_free(malloc(4)), offlens_free(nullptr);

  auto *texts = new (offlens::shared) std::string[3];
  auto *wide = new (offlens::shared, std::nothrow) Wide[2];
  auto one = offlens::make_shared<Wide>();
  auto zeros = offlens::make_unique<int[]>(50);
  offlens::vector<offlens::vector<Wide>> rows(3, offlens::vector<Wide>(4));
  const void *const objects[] = {texts, wide, one.get(), &zeros[49], &rows[2], &rows[2][3], outlives_main.get()};
  for (const void *object : objects) assert(offlens_is_shared(object) == has_device);
  assert(uintptr_t(wide) % 256 == 0 && uintptr_t(rows[1].data()) % 256 == 0 && zeros[49] == 0 && one->value == 3);
  delete[] texts, delete[] wide, delete new int, delete new Wide;
  assert(!offlens_is_shared(objects[0]) && !offlens_is_shared(objects[1]) && !offlens_is_shared(&rows));
  try { (void)new (offlens::shared) Throws[2]; } catch (int) {}
}

static void rows() {
  double *row[5000];
  size_t bytes = 0;
  errno = 0;
  for (int i = 0; i < 5000; ++i) row[i] = (double *)offlens_calloc(i + 1, 8), bytes += 8 * (i + 1);
  assert(errno == 0 && device_allocations() < 25 && device_held_bytes() < 1.6 * bytes);
  for (int i = 0; i < 5000; ++i) {
    assert(row[i][0] == 0 && row[i][i] == 0);
    for (double *pointer : {row[i] - 1, row[i], row[i] + i + 1}) {
      const offlens_span span = offlens_shared_span(pointer, 1);
      assert(span.begin == uintptr_t(row[i]) && span.end == uintptr_t(row[i] + i + 1) && span.writes);
    }
  }
  assert(row[1001] - row[1000] <= 1001 + 3 && uintptr_t(offlens_malloc(100000)) % 4096 == 0);
}

static void steps() {
  size_t after_first = 0;
  for (int step = 0; step < 200; ++step) {
    std::vector<offlens::vector<char>> temporaries;
    for (size_t bytes : {24, 8000, 8000, 216000, 1728000, 5000000}) temporaries.emplace_back().reserve(bytes);
    if (!step) after_first = device_allocations();
  }
  assert(device_allocations() == after_first);
}

static void growth() {
  char *text = nullptr;
  for (size_t bytes = 1; bytes < 3000000; bytes += 100) (text = (char *)offlens_realloc(text, bytes))[bytes - 1] = 7;
  assert(text[0] == 7 && text[1000000] == 7 && device_allocations() < 20);
  for (size_t megabytes = 5; megabytes < 100; ++megabytes) offlens_free(offlens_malloc(megabytes << 20));
  assert(device_held_bytes() < 500 << 20);
}

static void full_device() {
  device_limit(30 << 20);
  offlens_free(offlens_malloc(25 << 20));
  void *first = offlens_malloc(10 << 20), *second = offlens_malloc(25 << 20);
  assert(offlens_is_shared(first) && second && !offlens_is_shared(second));
  offlens_free(first), offlens_free(second);
}

static void threads() {
  std::vector<std::thread> team;
  for (char number = 1; number <= 4; ++number)
    team.emplace_back([number] {
      std::minstd_rand random(number);
      std::unique_ptr<char[]> blocks[64];
      size_t sizes[64] = {};
      for (int turn = 0; turn < 20000; ++turn) {
        const int slot = random() % 64;
        assert(!blocks[slot] || (blocks[slot][0] == number && blocks[slot][sizes[slot] - 1] == number));
        sizes[slot] = 1 + random() % (2 << random() % 17);
        blocks[slot].reset(turn % 3 ? new (offlens::shared) char[sizes[slot]] : new char[sizes[slot]]);
        memset(blocks[slot].get(), number, sizes[slot]);
      }
    });
  for (std::thread &member : team) member.join();
}

static void overrun() {
  volatile char *first = (char *)offlens_malloc(40);
  first[40] = 1;
}

int main(int, char **arguments) {
#define CASE(name) if (std::string(arguments[1]) == #name) name(), puts("done");
  CASE(kinds) CASE(rows) CASE(steps) CASE(growth) CASE(full_device) CASE(threads) CASE(overrun)
}

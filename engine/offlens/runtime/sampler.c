/* Preloaded into the user's own binary: samples each thread's call stack on a wall-clock timer.

   CPU-time clocks fire only on the kernel's tick, which is too coarse. Samples are summed by stack in a
   mapped file, so they survive `_exit` and a crash. `collect/samples.py` reads that file. */
#include "support.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { VERSION = 1, DEEPEST = 256, OWN_FRAMES = 2, BUCKETS = 1 << 16, WORDS = 1 << 23, MODULE_BYTES = 1 << 17 };
#define TICK (SIGRTMAX - 3)

/* A stack is: the index of the next in its bucket, depth, samples, nanoseconds, then its addresses. */
enum { NEXT, DEPTH, SAMPLES, NANOSECONDS, ADDRESSES };
static struct {
  Word version, used, lost, threads;
  char modules[MODULE_BYTES]; /* lines of "load bias, lowest address, highest address, path" */
  Word words[WORDS];
} *out;

static Word buckets[BUCKETS], interval_ns;
static atomic_flag writing = ATOMIC_FLAG_INIT;
static pid_t owner;
static pthread_key_t timer_key;
static THREAD_LOCAL timer_t timer;
static THREAD_LOCAL Word previous_ns;

static Word now_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void add(void **frames, int depth, Word nanoseconds) {
  uint64_t hash = 0;
  for (int i = 0; i < depth; i++) hash = (hash ^ (uintptr_t)frames[i]) * 0x9E3779B97F4A7C15u;
  Word *link = &buckets[hash >> 48], *stack;
  for (; *link; link = &stack[NEXT]) {
    stack = &out->words[*link];
    if (stack[DEPTH] == depth && !memcmp(&stack[ADDRESSES], frames, depth * sizeof(Word))) break;
  }
  if (!*link) {
    if (out->used + ADDRESSES + depth > WORDS) {
      out->lost++;
      return;
    }
    out->words[out->used + DEPTH] = depth;
    memcpy(&out->words[out->used + ADDRESSES], frames, depth * sizeof(Word));
    *link = out->used;
    out->used += ADDRESSES + depth;
  }
  out->words[*link + SAMPLES]++;
  out->words[*link + NANOSECONDS] += nanoseconds;
}

/* A sample stands for the time since the previous one. For the first thread that is elapsed time; the
   others count processor time, so that a pool of idle workers adds nothing. */
static THREAD_LOCAL clockid_t weight_clock;

static void on_tick(int signal) {
  (void)signal;
  int saved = errno;
  void *frames[DEEPEST];
  int depth = backtrace(frames, DEEPEST);
  Word now = now_ns(weight_clock);
  if (depth > OWN_FRAMES) {
    lock(&writing);
    add(frames + OWN_FRAMES, depth - OWN_FRAMES, now - previous_ns);
    unlock(&writing);
  }
  previous_ns = now;
  errno = saved;
}

static void stop_timer(void *started) {
  (void)started;
  timer_delete(timer);
}

static void start_timer(clockid_t clock) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK};
  event._sigev_un._tid = syscall(SYS_gettid);
  if (timer_create(CLOCK_MONOTONIC, &event, &timer)) return;
  struct timespec period = {interval_ns / 1000000000, interval_ns % 1000000000};
  previous_ns = now_ns(weight_clock = clock);
  timer_settime(timer, 0, &(struct itimerspec){period, period}, 0);
  pthread_setspecific(timer_key, &timer);
  __atomic_add_fetch(&out->threads, 1, __ATOMIC_RELAXED);
}

static int note_module(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  uintptr_t low = UINTPTR_MAX, high = 0;
  for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
    if (segment->p_type == PT_LOAD) {
      low = MIN(low, module->dlpi_addr + segment->p_vaddr);
      high = MAX(high, module->dlpi_addr + segment->p_vaddr + segment->p_memsz);
    }
  char path[PATH_MAX], line[PATH_MAX + 64];
  if (!realpath(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", path)) return 0;
  snprintf(line, sizeof line, "%lu %lu %lu %s\n", (unsigned long)module->dlpi_addr, low, high, path);
  if (!strstr(out->modules, line) && strlen(out->modules) + strlen(line) < MODULE_BYTES) strcat(out->modules, line);
  return 0;
}

static int is_sampled(void) { return out && owner == getpid(); }

__attribute__((constructor)) static void start(void) {
  const char *path = take_variable("OFFLENS_CAPTURE"), *interval = take_variable("OFFLENS_INTERVAL_NS");
  const char *preload = take_variable("OFFLENS_PRELOAD");
  if (!path || !interval) return;
  preload ? setenv("LD_PRELOAD", preload, 1) : unsetenv("LD_PRELOAD");
  int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (file < 0) return;
  void *mapped = ftruncate(file, sizeof *out) ? MAP_FAILED : mmap(0, sizeof *out, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (mapped == MAP_FAILED) return;
  out = mapped;
  out->version = VERSION;
  out->used = 1;
  owner = getpid();
  interval_ns = atol(interval);
  void *frame;
  backtrace(&frame, 1); /* loads the unwinder, which a signal handler must not do */
  dl_iterate_phdr(note_module, 0);
  pthread_key_create(&timer_key, stop_timer);
  sigaction(TICK, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, 0);
  start_timer(CLOCK_MONOTONIC);
}

__attribute__((destructor)) static void finish(void) {
  if (is_sampled()) dl_iterate_phdr(note_module, 0);
}

#define NEXT_DEFINITION(name) \
  static __typeof__(name) *real; \
  if (!real) real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

EXPORT int dlclose(void *library) {
  NEXT_DEFINITION(dlclose);
  finish();
  return real(library);
}

typedef struct {
  void *(*body)(void *), *argument;
} Start;

static void *run_thread(void *start) {
  start_timer(CLOCK_THREAD_CPUTIME_ID);
  return ((Start *)start)->body(((Start *)start)->argument);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *argument) {
  NEXT_DEFINITION(pthread_create);
  if (!is_sampled()) return real(thread, attributes, body, argument);
  Start *start = NEW(Start);
  *start = (Start){body, argument};
  return real(thread, attributes, run_thread, start);
}

/* A signal cuts these calls short even with SA_RESTART, so the tick waits until they return. */
#define UNDISTURBED(type, name, parameters, arguments) \
  EXPORT type name parameters { \
    NEXT_DEFINITION(name); \
    sigset_t tick; \
    sigemptyset(&tick); \
    sigaddset(&tick, TICK); \
    pthread_sigmask(SIG_BLOCK, &tick, 0); \
    type result = real arguments; \
    pthread_sigmask(SIG_UNBLOCK, &tick, 0); \
    return result; \
  }

UNDISTURBED(unsigned, sleep, (unsigned seconds), (seconds))
UNDISTURBED(int, usleep, (useconds_t time), (time))
UNDISTURBED(int, pause, (void), ())
UNDISTURBED(int, nanosleep, (const struct timespec *time, struct timespec *left), (time, left))
UNDISTURBED(int, clock_nanosleep, (clockid_t clock, int flags, const struct timespec *time, struct timespec *left),
            (clock, flags, time, left))
UNDISTURBED(int, poll, (struct pollfd *files, nfds_t count, int time), (files, count, time))
UNDISTURBED(int, select, (int count, fd_set *in, fd_set *to, fd_set *failed, struct timeval *time),
            (count, in, to, failed, time))
UNDISTURBED(int, epoll_wait, (int file, struct epoll_event *events, int count, int time), (file, events, count, time))
UNDISTURBED(int, sem_timedwait, (sem_t *semaphore, const struct timespec *time), (semaphore, time))

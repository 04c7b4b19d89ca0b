/* The device's process, and the queue of kernels that the host gives it. */
#include "stand_in.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { QUEUE_LENGTH = 64, OWN_STACK_BYTES = 256 << 10 };
enum Ending { FINISHED, TOUCHED_THE_HOST, CRASHED, STUCK };

static struct Queue {
  sem_t is_wanted, is_done;
  int length, at;
  enum Ending ending;
  struct Entry {
    struct offlens_launch launch;
    struct Call call;
    _Alignas(64) char arguments[MOST_ARGUMENT_BYTES];
  } entries[QUEUE_LENGTH];
} *queue;
static pid_t host, device;
static char *programs_variables, *programs_variables_end, *own_stacks;
extern void *__libc_stack_end;

static void run_entries(void) {
  for (queue->at = 0; queue->at < queue->length; queue->at++) {
    const struct Entry *entry = &queue->entries[queue->at];
    if (run_kernel(&entry->launch, entry->arguments)) continue;
    queue->ending = STUCK;
    return;
  }
}

/* ---- The device ---- */

static char *page_from(const void *address) {
  return (char *)(((uintptr_t)address + page_bytes() - 1) / page_bytes() * page_bytes());
}

/* What the host maps later, this process does not have at all. */
static void close_the_hosts_memory(void) {
  char *const first = page_from(programs_variables), *const end = page_from(programs_variables_end);
  for (char *heap = page_from(sbrk(0)) - page_bytes(); heap >= end; heap -= page_bytes())
    if (mprotect(heap, page_bytes(), PROT_NONE)) break;
  mprotect(page_from(__libc_stack_end) - page_bytes(), page_bytes(), PROT_NONE | PROT_GROWSDOWN);
  mprotect(first, (size_t)(end - first), PROT_NONE);
}

static void on_fault(int number) {
  queue->ending = number == SIGSEGV ? TOUCHED_THE_HOST : CRASHED;
  sem_post(&queue->is_done);
  _exit(1);
}

static int serve(void *unused) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
  const struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_ONSTACK};
  sigset_t blocked; /* a signal to the whole process group is the host's to handle */
  (void)unused;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != host) return 1;
  sigaltstack(&(stack_t){.ss_sp = own_stacks, .ss_size = OWN_STACK_BYTES}, 0);
  sigfillset(&blocked);
  for (size_t at = 0; at < sizeof faults / sizeof *faults; at++)
    sigaction(faults[at], &action, 0), sigdelset(&blocked, faults[at]);
  sigprocmask(SIG_SETMASK, &blocked, 0);
  open_device_space();
  close_the_hosts_memory();
  for (;;) {
    while (sem_wait(&queue->is_wanted)) continue;
    run_entries();
    sem_post(&queue->is_done);
  }
}

/* ---- The host ---- */

void start_device(char *variables, char *variables_end) {
  queue = mmap(0, sizeof *queue, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (queue == MAP_FAILED) perror("offlens cannot start " DEVICE_NAME), abort();
  host = getpid();
  if (traffic.follows_pages) return open_device_space();
  sem_init(&queue->is_wanted, 1, 0), sem_init(&queue->is_done, 1, 0);
  programs_variables = variables, programs_variables_end = variables_end;
  own_stacks = resize(0, 0, 2 * OWN_STACK_BYTES);
  /* It sends no signal when it ends, so the program's `wait` does not know of it. */
  device = clone(serve, own_stacks + 2 * OWN_STACK_BYTES, 0, 0);
  if (device < 0) perror("offlens cannot start " DEVICE_NAME), abort();
}

static void wait_for_device(void) {
  const int old_errno = errno;
  sem_post(&queue->is_wanted);
  for (struct timespec until; !queue->ending;) {
    clock_gettime(CLOCK_REALTIME, &until), until.tv_sec++;
    if (!sem_timedwait(&queue->is_done, &until)) break;
    if (waitpid(device, 0, WNOHANG | __WCLONE) && !queue->ending) queue->ending = CRASHED;
  }
  errno = old_errno;
}

static void say_what_failed(void) {
  static const char *const endings[] = {
      [TOUCHED_THE_HOST] = "touched memory that is neither the device's nor shared",
      [CRASHED] = "crashed",
      [STUCK] = "has threads that wait for others which never come",
  };
  const struct Call call = queue->entries[MIN(queue->at, queue->length - 1)].call;
  fputs("On " DEVICE_NAME ", a kernel ", stderr);
  if (call.file) fprintf(stderr, "that the port starts at %s:%d ", call.file, call.line);
  fprintf(stderr, "%s.\n", endings[queue->ending]);
}

enum Status run_queue(void) {
  if (getpid() != host) return NO_CONTEXT;
  if (!queue->ending && queue->length) {
    if (device) wait_for_device();
    else give_turn(DEVICE), run_entries(), give_turn(HOST);
    if (queue->ending) say_what_failed();
    queue->length = 0;
  }
  return queue->ending ? KERNEL_FAILED : SUCCESS;
}

enum Status enqueue(const struct offlens_launch *launch, const void *arguments) {
  if (getpid() != host || queue->ending) return run_queue();
  struct Entry *entry = &queue->entries[queue->length++];
  entry->launch = *launch, entry->call = latest_call;
  memcpy(entry->arguments, arguments, launch->argument_bytes);
  return queue->length == QUEUE_LENGTH ? run_queue() : SUCCESS;
}

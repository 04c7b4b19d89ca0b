/* Preloaded into a run of the original, so that whatever it prints of a clock differs from an ordinary run's.
   Every reading skips a few seconds. The clocks start over a year ago, so a wait until one of their times ends at once. */
#include "../common/support.h"

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

#define MICROSECONDS ((Word)1000000)
static const Word BEHIND_US = (((400 * 24 + 7) * 60 + 13) * 60 + 29) * MICROSECONDS;

/* The sum of all skips so far, of one to four seconds each. It stops short of the present. */
static Word skipped_us(void) {
  static _Atomic Word total;
  const Word before = total, skip = MICROSECONDS + (Word)((uint64_t)(before + 1) * 0x9E3779B97F4A7C15u >> 20) % (3 * MICROSECONDS);
  return before < BEHIND_US * 9 / 10 ? (total += skip) : before;
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *now) {
  NEXT_DEFINITION(clock_gettime);
  if (real(clock, now)) return -1;
  const int counts_work = clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
  const Word skipped = skipped_us(), nanoseconds = now->tv_nsec + skipped % MICROSECONDS * 1000;
  now->tv_sec += skipped / MICROSECONDS + nanoseconds / 1000000000 - (counts_work ? 0 : BEHIND_US / MICROSECONDS);
  now->tv_nsec = nanoseconds % 1000000000;
  return 0;
}

EXPORT int timespec_get(struct timespec *now, int base) { return clock_gettime(CLOCK_REALTIME, now) ? 0 : base; }

EXPORT int gettimeofday(struct timeval *restrict now, void *restrict zone) {
  struct timespec exact;
  (void)zone;
  if (clock_gettime(CLOCK_REALTIME, &exact)) return -1;
  *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

EXPORT time_t time(time_t *copy) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  if (copy) *copy = now.tv_sec;
  return now.tv_sec;
}

EXPORT clock_t clock(void) {
  NEXT_DEFINITION(clock);
  return real() + skipped_us(); /* POSIX fixes CLOCKS_PER_SEC at a million */
}

static clock_t skipped_ticks(void) { return skipped_us() * sysconf(_SC_CLK_TCK) / MICROSECONDS; }

EXPORT clock_t times(struct tms *used) {
  NEXT_DEFINITION(times);
  const clock_t elapsed = real(used);
  if (used) used->tms_utime += skipped_ticks(), used->tms_stime += skipped_ticks();
  return elapsed + skipped_ticks();
}

EXPORT int getrusage(__rusage_who_t who, struct rusage *used) {
  NEXT_DEFINITION(getrusage);
  if (real(who, used)) return -1;
  used->ru_utime.tv_sec += skipped_us() / MICROSECONDS;
  used->ru_stime.tv_sec += skipped_us() / MICROSECONDS;
  used->ru_maxrss += used->ru_maxrss / 2; /* a port has its runtime's memory on top */
  return 0;
}

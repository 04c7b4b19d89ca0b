#include <algorithm>
#include <initializer_list>
#include <mutex>
#include <type_traits>
#include <vector>
@views.h

@on_host.h
@unchecked.h

// A tool may define this, to learn of each call of a ported loop.
extern "C" __attribute__((weak)) void offlens_observe(const char *file, int line, int on_device);

// A statement that only the host runs. Where an iteration would reach it, the loop is not launched.
#if defined(__SYCL_DEVICE_ONLY__) || defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define OFFLENS_ON_HOST(...) __builtin_unreachable()
#else
#define OFFLENS_ON_HOST(...) __VA_ARGS__
#endif

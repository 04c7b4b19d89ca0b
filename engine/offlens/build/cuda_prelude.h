/* What nvcc declares ahead of every file, for a clang that reads the file's host code. */
#pragma clang system_header
#define __CUDACC__ 1
#define __nv_is_extended_device_lambda_closure_type(type) false
#define __nv_is_extended_host_device_lambda_closure_type(type) false

/* Both sides may call the C library. The toolkit says so by declaring it anew, which only nvcc allows. */
#define __COMMON_FUNCTIONS_H__
#define __MATH_FUNCTIONS_H__
#pragma clang force_cuda_host_device begin
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS // without C++'s additions
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#undef _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#pragma clang force_cuda_host_device end
#include <math.h>
#include <new>
#include <stdlib.h>

/* glibc has these names for itself, and CUDA for its fast functions. */
#define __cosf offlens_fast_cosf
#define __exp10f offlens_fast_exp10f
#define __expf offlens_fast_expf
#define __log10f offlens_fast_log10f
#define __log2f offlens_fast_log2f
#define __logf offlens_fast_logf
#define __powf offlens_fast_powf
#define __sincosf offlens_fast_sincosf
#define __sinf offlens_fast_sinf
#define __tanf offlens_fast_tanf
#define __tanhf offlens_fast_tanhf

/* What CUDA adds to the C library's mathematics. */
#define OFFLENS_EXTREMES(Result, One, Other) \
  __attribute__((host, device)) Result min(One, Other); \
  __attribute__((host, device)) Result max(One, Other);
#define OFFLENS_EXTREMES_OF_TWO(Lesser, Greater) \
  OFFLENS_EXTREMES(Lesser, Lesser, Lesser) \
  OFFLENS_EXTREMES(Greater, Lesser, Greater) \
  OFFLENS_EXTREMES(Greater, Greater, Lesser) \
  OFFLENS_EXTREMES(Greater, Greater, Greater)
OFFLENS_EXTREMES_OF_TWO(int, unsigned)
OFFLENS_EXTREMES_OF_TWO(long, unsigned long)
OFFLENS_EXTREMES_OF_TWO(long long, unsigned long long)
OFFLENS_EXTREMES_OF_TWO(float, double)
#undef OFFLENS_EXTREMES_OF_TWO
#undef OFFLENS_EXTREMES
extern "C" {
__attribute__((host, device)) double rsqrt(double), rcbrt(double), sinpi(double), cospi(double), normcdf(double);
__attribute__((host, device)) float rsqrtf(float), rcbrtf(float), sinpif(float), cospif(float), normcdff(float);
}

#define __NV_NO_HOST_COMPILER_CHECK 1
#include <cuda_runtime.h>

/* clang turns `<<<>>>` into calls of these, unless it has found a toolkit itself. */
extern "C" {
int cudaConfigureCall(dim3 grid_size, dim3 block_size, size_t shared_bytes = 0, cudaStream_t stream = 0);
int cudaSetupArgument(const void *argument, size_t bytes, size_t offset);
int cudaLaunch(const void *kernel);
}

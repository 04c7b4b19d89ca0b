/* What nvcc declares ahead of every file, for a clang that reads the file's host code. */
#pragma clang system_header
#define __CUDACC__ 1
#define __nv_is_extended_device_lambda_closure_type(type) false
#define __nv_is_extended_host_device_lambda_closure_type(type) false

/* The toolkit declares the C library anew for both sides. clang allows that only if it was for both from the start.
 * It still rejects some of the toolkit's declarations, which leaves the library's own. */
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

#define __COMMON_FUNCTIONS_H__ // which does so for `operator new` too
#define __NV_NO_HOST_COMPILER_CHECK 1
#include <cuda_runtime.h>
#include <crt/math_functions.h>

/* clang turns `<<<>>>` into a call of this, unless it has found a toolkit itself. */
extern "C" int cudaConfigureCall(dim3 grid_size, dim3 block_size, size_t shared_bytes = 0, cudaStream_t stream = 0);

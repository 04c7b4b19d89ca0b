// Ahead of a template that kernels call with their own types, and the host with types that no kernel can use.
#ifdef __NVCC__
#define OFFLENS_UNCHECKED _Pragma("nv_exec_check_disable")
#else
#define OFFLENS_UNCHECKED
#endif

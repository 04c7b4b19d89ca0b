// Kernels call the standard library, such as `std::vector`'s `[]`, which they can where it is constexpr.
#define OFFLENS_NEEDS_CXX20
#if (defined(OFFLENS_HAS_KERNELS) || defined(OFFLENS_IS_CHECKED)) && !defined(__cpp_lib_constexpr_vector)
#error the kernels call the standard library, which takes C++20 and the library of GCC 12 or later
#endif

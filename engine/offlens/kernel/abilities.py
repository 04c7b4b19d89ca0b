"""What a back end can do, as far as that shapes its kernels."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Abilities:
    needs_cxx: bool  # kernels are C++17 against a vendor's header, so those of a C file go into a companion file
    copies_parts: bool  # of an array: only what is written goes back, and what is overwritten is not sent
    reduces_elements: bool  # of an array in place, and not through a variable
    allows_overlapping_copies: bool  # of arrays that are only read
    shares_memory: bool = False  # it has memory whose pages follow whoever touches them
    runs_library: bool = False  # a kernel can call the members of `std::vector`, and simple algorithms
    runs_smart_pointers: bool = False  # and their members
    library_needs_cxx20: bool = False  # as a kernel can call only what is `constexpr` in it
    reduces_structs: bool = False  # such as a minimum together with its place
    repeats_in_order: bool = False  # a launch can be made again by one work-item

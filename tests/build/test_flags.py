import pytest

from offlens.build.dialects import lacked
from offlens.build.flags import compiler_of, for_flang, is_unoptimised, twin_flags


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("gcc -O3 -g -Wall -c a.c -o a.o", ""),
        (
            "gcc -D N=3 -DM -U X -I inc -Ilib -isystem sys -include pre.h",
            "-DN=3 -DM -UX -I/b/inc -I/b/lib -isystem/b/sys -includepre.h",
        ),
        (
            "gcc -Wp,-DA=1,-UB -Xpreprocessor -DC --define-macro=D=2 --std c11 --sysroot root",
            "-DA=1 -UB -DC -DD=2 -std=c11 --sysroot=/b/root",
        ),
        (
            "g++ -std=c++20 -march=native -mavx2 -mtune=znver3 -mno-avx256-split-unaligned-load",
            "-std=c++20 -march=native -mavx2",
        ),
        (
            "gcc -Ofast -fno-strict-aliasing -funroll-loops -fipa-pta -flto -fsanitize=address",
            "-ffast-math -fno-strict-aliasing",
        ),
        ("gcc -MD -MF -Dodd.d -o -Iodd --param -DX -fopenmp=libgomp -pthread", "-fopenmp -pthread"),
    ],
)
def test_only_flags_that_change_meaning_are_kept(command, kept):
    assert twin_flags(command.split(), lambda path: f"/b/{path}") == tuple(kept.split())


def test_the_last_optimisation_level_counts():
    assert [is_unoptimised(command.split()) for command in ("cc", "cc -O2 -O0", "cc -O0 -Os")] == [True, True, False]


def test_a_launcher_is_not_the_compiler():
    assert compiler_of(["/usr/bin/ccache", "g++-12", "-c"]) == "g++-12"


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("clang -fopenmp -fopenmp-targets=nvptx64 -Xopenmp-target -march=sm_80", "-fopenmp"),
        ("clang -march=znver3 -fopenmp -Xopenmp-target=amdgcn-amd-amdhsa -march=gfx90a", "-march=znver3 -fopenmp"),
        ("icpx -fsycl -Xsycl-target-backend -DONLY_THERE -Xarch_device -DTHERE -Xarch_host -DHERE", "-fsycl -DHERE"),
        ("gcc -fopenmp -foffload-options=-march=gfx908 -foffload=-misa=sm_75", "-fopenmp"),
        ("amdclang -march=gfx90a -mcpu=gfx90a", ""),
        ("nvc -mp=gpu -gpu=cc80 -Muchar -c11", "-fopenmp -funsigned-char -std=c11"),
        ("icc -mp", ""),
        ("icx -qopenmp -xHost -qopenmp-simd", "-fopenmp -march=native"),
    ],
)
def test_flags_for_a_device_and_of_other_compilers(command, kept):
    assert twin_flags(command.split(), str) == tuple(kept.split())


@pytest.mark.parametrize(
    ("command", "for_twin", "lacking"),
    [
        ("ifx -r8 -i8", "-fdefault-real-8 -fdefault-double-8 -fdefault-integer-8", ""),
        (
            "ifort -real-size 64 -fpp -extend-source 132",
            "-fdefault-real-8 -fdefault-double-8 -cpp -ffixed-line-length-132",
            "",
        ),
        ("nvfortran -Mr8 -mp -Msave", "-fdefault-real-8 -fdefault-double-8 -fno-automatic", ""),
        ("ftn -s integer64", "-fdefault-integer-8", ""),
        ("gfortran -freal-4-real-8", "-fdefault-real-8 -fdefault-double-8", ""),
        ("gfortran -m32 -fdefault-real-16", "", "-m32 -fdefault-real-16"),
        ("ifx -real-size 128", "", "-real-size 128"),
    ],
)
def test_fortrans_kinds_are_followed_or_known_to_be_lacking(command, for_twin, lacking):
    assert for_flang(twin_flags(command.split(), str, fortran=True)) == for_twin.split()
    assert " ".join(lacked(command.split(), fortran=True)) == lacking

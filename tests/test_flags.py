import pytest

from offlens.build.flags import compiler_of, is_unoptimised, twin_flags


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
    assert [is_unoptimised(each.split()) for each in ("cc", "cc -O2 -O0", "cc -O0 -Os")] == [True, True, False]


def test_a_launcher_is_not_the_compiler():
    assert compiler_of(["/usr/bin/ccache", "g++-12", "-c"]) == "g++-12"

"""Generated host code between kernels never reads stale data. `--programs=500` runs the long version."""

import re
from collections import Counter

import pytest

from offlens.kernel.kernel import Memory
from rewrite.host_code import UNKNOWN_CODE, generate
from rewrite.unprofiled import Unprofiled

pytestmark = pytest.mark.slow
UPDATE = re.compile(r"\b(offlens_host_(reads|writes)|OFFLENS_HOST_(READS|WRITES)|offlens_subscripts_may_change)\(")


def pytest_generate_tests(metafunc):
    programs = metafunc.config.getoption("programs")
    units = max(2, programs // 50)
    metafunc.parametrize(("seed", "count"), [(seed, programs // units) for seed in range(units)])


def with_updates_numbered(text):
    """Returns the port with updates that `LEFT_OUT=offset` turns off."""
    text = UPDATE.sub(lambda update: f"if (left_out != {update.start()}) {update[0]}", text)
    return f'#include <cstdlib>\nstatic const int left_out = atoi(getenv("LEFT_OUT"));\n{text}'


def test_no_host_code_reads_stale_data(tmp_path, seed, count):
    program, tally = Unprofiled(tmp_path, generate(seed, count), memory=Memory.SHARED), Counter()
    (tmp_path / "unknown.cpp").write_text(UNKNOWN_CODE)
    program.compile("g++", "-c", "unknown.cpp")
    program.build_original("unknown.o")
    expected = [program.output("original", number) for number in range(count)]
    assert all(status == 0 and output for status, output in expected)
    for memory in (Memory.SHARED, Memory.COPIES):
        if memory is Memory.COPIES:
            program.port_again(memory)
        ported = program.text
        program.path.write_text(with_updates_numbered(ported))
        program.build_port("unknown.o")
        for number in range(count):
            assert program.output("ported", number, LEFT_OUT="0") == expected[number], (
                f"program{number} in {program.path}"
            )
            tally["launches"] += program.tallies.launches
        tally[f"groups kept with {memory.value}"] = len(program.port.groups)
        tally["waits that were put off"] += ported.count("offlens_wait();")
        tally["warnings"] += len(program.port.warnings)
        if memory is Memory.COPIES and seed == 0:
            tally += left_out_in_turn(program, ported, expected)
            assert tally["updates missed when left out"] > tally["updates"] / 5
    print(dict(tally))
    assert tally["launches"] > 20 * count and tally["groups kept with copies"] > count


def left_out_in_turn(program, ported, expected):
    """Counts the updates in the programs, and those without which their program prints something else."""
    tally = Counter()
    for update in UPDATE.finditer(ported):
        if numbers := re.findall(r"static int order(\d+)", ported[: update.start()]):
            output = program.output("ported", numbers[-1], LEFT_OUT=str(update.start()))
            tally["updates"] += 1
            tally["updates missed when left out"] += output != expected[int(numbers[-1])]
    return tally

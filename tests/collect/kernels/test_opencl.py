"""OpenCL programs on PoCL, with Oclgrind and the program's own events as oracles."""

import csv
import io
import json
import re
import sys
import tomllib
from collections import Counter

import pytest

from editor import Editor

pytestmark = pytest.mark.tools

FIVE = ("triad:4096", "vectors:1024:64", "reduce:4096:128", "tiled:64x64:8", "uneven:4096:64")
FLOP = {"fadd": 1, "fsub": 1, "fmul": 1, "fdiv": 1, "llvm.fmuladd": 2, "_Z4sqrt": 1}


def simulated(text):
    """Oclgrind counts an instruction on a vector once."""
    for name, listing in re.findall(r"Instructions executed for kernel '(\w+)':\n(.*?)\n\n", text, re.S):
        sums, lanes = Counter(), 4 if name == "vectors" else 1
        for count, what in re.findall(r"([\d,]+) - (?:call )?(.*)", listing):
            sums["flop"] += lanes * int(count.replace(",", "")) * sum(n for k, n in FLOP.items() if what.startswith(k))
            if moved := re.fullmatch(r"(load|store) (global|local) \(([\d,]+) bytes\)", what):
                key = "local_bytes" if moved[2] == "local" else f"{moved[1].rstrip('e')}ed_bytes"
                sums[key] += int(moved[3].replace(",", ""))
        yield name, sums


def results(done):
    """Of the last run: the time and the sum of each kernel."""
    return {
        name: (float(time), int(total)) for name, time, total in re.findall(r"result (\w+) (\S+) (\d+)", done.stdout)
    }


def test_operations_and_bytes_are_oclgrinds(opencl, tool):
    expected = dict(
        simulated(tool("oclgrind", "--inst-counts", "./app", "kernels.cl", "4096", "1", *FIVE, cwd=opencl.folder))
    )
    opencl.profile(4096, 1, *FIVE)
    kernels = opencl.kernels()
    assert kernels.keys() == expected.keys() and len(kernels) == 5
    for name, kernel in kernels.items():
        for key in ("flop", "loaded_bytes", "stored_bytes", "local_bytes"):
            assert kernel[key] == pytest.approx(expected[name][key], rel=0.02), (name, key)
    assert (kernels["tiled"]["flop"], kernels["tiled"]["instruction_mix"]["barrier"]) == (2 * 64**3, 2 * 8 * 64**2)
    assert kernels["uneven"]["operations"]["fp64.fma"] * 2 == kernels["uneven"]["flop"]
    assert kernels["uneven"]["lane_efficiency"] < 0.7 < 0.99 < kernels["triad"]["lane_efficiency"]
    assert (
        kernels["tiled"]["work_sizes"][0]["local_size"] == [8, 8]
        and not kernels["triad"]["work_sizes"][0]["local_size"]
    )
    assert (kernels["triad"]["file"], kernels["triad"]["line"]) == (str(opencl.folder / "kernels.cl"), 5)


def test_times_are_those_of_the_programs_events(opencl):
    own = results(opencl.profile(1 << 20, 3, "triad:1048576", "reduce:1048576:128", action="--collect=survey"))
    report = opencl.report()
    for kernel in report["kernels"]:
        assert kernel["time_s"] == pytest.approx(own[kernel["name"]][0], rel=0.05) and kernel["launches"] == 3
        assert kernel["flop"] is None and "only times" in kernel["why_not_counted"]
    run = report["kernel_run"]
    assert [(transfer["count"], transfer["size_bytes"]) for transfer in run["transfers"]] == [
        (3, 12 << 20),
        (2, 8 << 20),
        (0, 0),
    ]
    assert run["accelerators"][0]["kind"] == "CPU" and run["kernel_time_s"] <= run["busy_s"] < run["elapsed_s"]


def test_built_ins_give_the_values_that_the_device_gives(opencl):
    trips = results(opencl.profile(1024, 1, "built_ins:1024:32", environment={"UNTIMED": "1"}))["built_ins"][1]
    assert opencl.kernels()["built_ins"]["operations"]["fp64.div"] == trips > 50_000


def test_each_kernel_is_modelled_at_its_own_mapping(opencl):
    kernels = ("triad:262144", "scattered:262144", "histogram:262144")
    text = opencl.profile(1 << 22, 2, *kernels, action="--collect=offload").stdout
    report, kernels = opencl.report(), opencl.kernels()
    assert "(CPU device)" in " ".join(text.split()) and "Kernels on A100" in text
    triad, scattered, histogram = (kernels[name]["estimate"] for name in ("triad", "scattered", "histogram"))
    moved = [
        {level["name"]: level["traffic_bytes"] for level in one["memory_levels"]}["L2"] for one in (triad, scattered)
    ]
    assert moved == [2 * 262144 * 12, 2 * 262144 * 64] and not triad["anchored"]
    assert (
        "8.0 times the bytes" in kernels["scattered"]["recommendations"][0] and histogram["bounded_by"][0] == "Atomics"
    )
    assert kernels["histogram"]["instruction_mix"]["global atomic"] == 2 * 262144
    program = report["program"]
    assert "Kernels" in [limiter["name"] for limiter in program["time_by_limiter"]] and program["estimated_time_s"] > 0
    assert opencl.loops()["fill"]["iterations"] == 3 << 22 and program["baseline"] == "1 core"
    opencl.offlens("--collect=projection", "--profile-gpu", "--config=t4")
    assert opencl.kernels()["triad"]["estimate"]["time_s"] > triad["time_s"]
    assert "no baseline GPU" in opencl.offlens("--collect=projection", "--model-baseline-gpu", status=2).stderr
    rows = list(csv.DictReader(io.StringIO(opencl.offlens("--report=kernels", "--format=csv").stdout)))
    assert {row["name"]: row["flop"] for row in rows}["triad"] == str(4 * 262144)
    assert "Measured on CPU " in opencl.offlens("--report=roofline", "--gpu", "--format=svg").stdout


def test_what_cannot_be_counted_is_timed_and_says_so(opencl):
    said = opencl.profile(1000, 1, "overrun:1000", "triad:1000").stderr
    kernels = opencl.kernels()
    assert "overrun is timed but not counted: it touches memory outside" in said
    assert kernels["overrun"]["flop"] is None and kernels["overrun"]["time_s"] > 0 and kernels["triad"]["flop"] == 2000
    assert "compiled binary" in opencl.profile(1000, 1, "triad:1000", environment={"BINARY": "1"}).stderr
    assert "would be empty" in opencl.offlens("--report=roofline", "--gpu", "--report-output=r.html", status=1).stderr


def test_no_platform_and_no_kernel_each_have_a_remedy(opencl, tmp_path_factory):
    opencl.profile(64, 1, "triad:64")
    nothing = {"OCL_ICD_VENDORS": str(tmp_path_factory.mktemp("vendors"))}
    assert "no OpenCL platform" in opencl.profile(64, 1, environment=nothing, status=1).stderr
    assert "no OpenCL platform" in opencl.offlens("--measure-device", environment=nothing, status=1).stderr
    assert "finished no kernel" in opencl.profile(64, 1, status=1).stderr
    assert "made no OpenCL call" in opencl.offlens("--collect=roofline", "--profile-gpu", "--", "true", status=1).stderr
    assert opencl.kernels()["triad"]["flop"] == 128


def test_a_script_with_svm_and_a_user_event(workspace):
    script = """
        import numpy, pyopencl as cl
        context = cl.Context(cl.get_platforms()[0].get_devices())
        queue = cl.CommandQueue(context)
        source = "kernel void twice(global float *a) { a[get_global_id(0)] *= 2; } kernel void late() {}"
        twice, late = (cl.Kernel(cl.Program(context, source).build(), name) for name in ("twice", "late"))
        shared = cl.SVM(cl.csvm_empty(context, 1000, numpy.float32))
        cl.enqueue_copy(queue, shared, numpy.ones(1000, numpy.float32))
        twice(queue, (500,), None, shared, global_offset=(500,))
        late(queue, (1,), None, wait_for=[gate := cl.UserEvent(context)])
        gate.set_status(0)
        queue.finish()
    """
    workspace.write("script.py", script)
    said = workspace.offlens("--collect=roofline", "--profile-gpu", "--", sys.executable, "script.py").stderr
    kernels = {kernel["name"]: kernel for kernel in workspace.report()["kernels"]}
    assert (kernels["twice"]["flop"], kernels["twice"]["line"]) == (500, 4) and "host's loops were not analysed" in said
    assert kernels["late"]["why_not_counted"] == "it waits for a user event"


def test_a_measured_device_can_be_modelled(opencl):
    opencl.offlens("--measure-device=portable", "--report-output=own.toml")
    table = tomllib.loads((opencl.folder / "own.toml").read_text())
    assert table["label"].endswith("(CPU device)") and "PCIe_BW" not in table["parameters"]
    for key in (
        "FP32_lanes",
        "FP64_lanes",
        "INT32_lanes",
        "L1_BW",
        "L2_BW",
        "SLM_BW",
        "Memory_latency",
        "Launch_latency",
    ):
        assert table["parameters"][key]["source"].startswith("measured")
    opencl.profile(64, 1, "triad:64")
    report = json.loads(opencl.offlens("--collect=projection", "--custom-config=own.toml", "--format=json").stdout)
    assert report["device"]["label"] == table["label"] and report["kernels"][0]["estimate"]["time_s"] > 0
    assert "There are: " in opencl.offlens("--measure-device=voodoo", status=2).stderr


async def test_a_kernel_in_a_file_has_lenses_and_a_hover(opencl, tmp_path_factory):
    opencl.write("offlens.toml", 'program = ["./app", "kernels.cl", "4096", "2", "triad:4096"]\non-save = "off"\n')
    editor = Editor(opencl.folder, tmp_path_factory.mktemp("state"))
    try:
        await editor.start(trusted=True)
        file = editor.open("kernels.cl")
        await editor.analyze()
        line = await file.line("triad")
        assert re.fullmatch(
            r"Measured .*s on .* \(CPU device\) · <?\d+% of the .* roof · Modelled .* on A100, .*×", line
        )
        assert "16,384 FLOP" in (await file.hover("triad")).contents.value
        file.replace("#define", "\n\n#define")
        assert await file.line("triad") == line
        file.replace("3 * b[i]", "4 * b[i]")
        assert await file.line("triad") == f"Stale: {line}"
    finally:
        await editor.stop()

"""The vendors' profiles, and projections from one GPU to another."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exports import AMD, NVIDIA, OPERATIONS, N, nsight, rocprof
from offlens.collect.kernels.vendors import import_kernels
from offlens.common.errors import InputError

pytestmark = pytest.mark.slow


GERMAN = {name: (unit, value.translate(str.maketrans(",.", ".,"))) for name, (unit, value) in NVIDIA.items()}
RATES = {name: value for name, value in NVIDIA.items() if not name.startswith(("sm__", "dram"))}
RATES |= {
    f"smsp{name[2:]}.per_cycle_elapsed": ("inst/cycle", "16.777216" if "dfma" in name else "0")
    for name in NVIDIA
    if name.startswith("sm__")
}
RATES |= {
    "smsp__cycles_elapsed.avg.per_second": ("cycle/nsecond", "1"),
    "dram__bytes.sum.per_second": ("Gbyte/s", "402.65"),
}
MI300 = {name.replace("_EA_", "_EA0_"): value for name, value in AMD.items()}
MI300 |= {"TCC_EA0_RDREQ_sum": N // 8, "TCC_BUBBLE_sum": N // 8}
EXPORTS = {
    "raw": nsight(True),
    "details": nsight(False),
    "rates": nsight(True, RATES),
    "german": nsight(False, GERMAN),
    "windows": "\ufeff" + nsight(True).replace("\n", "\r\n"),
    **{f"rocprof {version}": rocprof(version) for version in (1, 2, 3)},
    "mi300": rocprof(3, MI300),
}


def imported(workspace, text, *options, status=0):
    (workspace.folder / "profile.csv").write_bytes(text.encode())
    done = workspace.offlens("--import-kernels", "profile.csv", "--format=json", *options, status=status)
    return done.stderr if status else json.loads(done.stdout)


@pytest.mark.parametrize("layout", EXPORTS)
def test_every_layout_gives_the_same_kernel(workspace, layout):
    (kernel,) = imported(workspace, EXPORTS[layout])["kernels"]
    assert (kernel["name"], kernel["launches"], kernel["work_sizes"][0]["global_size"]) == ("triad<double>", 2, [N])
    assert (kernel["time_s"], kernel["flop"]) == pytest.approx((2e-3, 4 * N), rel=1e-9)
    assert kernel["memory_levels"][-1]["traffic_bytes"] == pytest.approx(48 * N, rel=1e-4)
    assert not any(level["modelled"] for level in kernel["memory_levels"])


def test_passes_in_several_files_are_joined(workspace):
    for name, keep in (("one.csv", True), ("two.csv", False)):
        workspace.write(name, rocprof(3, {key: n for key, n in AMD.items() if key.startswith("SQ") == keep}))
    assert "lacks TCC_EA_RDREQ_sum" in workspace.offlens("--import-kernels", "one.csv", status=2).stderr
    assert "67,108,864 FLOP" in workspace.offlens("--import-kernels", "one.csv", "two.csv").stdout


def test_a_projection_is_anchored_on_the_measured_time(workspace):
    (kernel,) = imported(workspace, nsight(True), "--model-baseline-gpu")["kernels"]
    assert kernel["limiter"] == "DRAM BW" and kernel["share_of_roof"] == pytest.approx(402.65 / 836.9)
    assert kernel["estimate"]["speedup"] == pytest.approx(1) and kernel["estimate"]["anchored"]
    workspace.offlens("--collect=projection", "--profile-gpu", "--config=v100", "--set-parameter=Memory_BW=418.45e9")
    assert workspace.report()["kernels"][0]["estimate"]["speedup"] == pytest.approx(0.5, rel=0.05)
    unknown = imported(workspace, rocprof(2))
    assert not unknown["kernels"][0]["estimate"]["anchored"] and "--baseline-device" in unknown["warnings"][0]
    workspace.offlens("--collect=projection", "--baseline-device=mi210", "--config=mi210")
    workspace.offlens("--snapshot", "--", "kept")
    kept = json.loads(
        workspace.offlens(
            "--collect=projection", "--project-dir=kept.offlens", "--config=mi210", "--format=json"
        ).stdout
    )
    assert kept["kernels"][0]["estimate"]["speedup"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        (nsight(True)[:-20], "is cut off"),
        (nsight(True, names=()), "lists no kernel"),
        (
            nsight(False, NVIDIA | {OPERATIONS.format("dfma"): ("inst", "n/a")}),
            "op_dfma_pred_on.sum. Profile again with `ncu",
        ),
        (rocprof(1, {"SQ_WAVES": 1}), "lacks SQ_INSTS_VALU_ADD_F32"),
        (rocprof(2).replace(f",{N},", ",n/a,"), "lacks Grid_Size"),
    ],
    ids=["empty", "cut off", "no launch", "nvidia", "amd", "no size"],
)
def test_an_export_that_will_not_do_is_named_and_changes_nothing(workspace, text, cause):
    before = imported(workspace, nsight(True))
    assert cause in imported(workspace, text, status=2) and workspace.report() == before


@given(
    st.sampled_from(sorted(EXPORTS)), st.integers(0, 3000), st.integers(0, 40), st.text('",\n\r\0.0-9e(é', max_size=8)
)
def test_a_damaged_export_is_read_or_refused(tmp_path_factory, layout, at, cut, inserted):
    path, text = tmp_path_factory.getbasetemp() / "damaged.csv", EXPORTS[layout]
    path.write_bytes((text[: at % len(text)] + inserted + text[at % len(text) + cut :]).encode())
    try:
        assert import_kernels([path], None).busy_s > 0
    except InputError as error:
        assert "damaged.csv" in str(error)


def test_a_real_export_keeps_the_kernels_of_a_port_apart(workspace):
    """Nsight Compute 2025.3 on an H100, with the advised options, over the CUDA port of the benchmarks' `energy`."""
    report = imported(workspace, (Path(__file__).parent / "exports/energy-h100.csv").read_text())
    kernels = {kernel["name"]: kernel for kernel in report["kernels"]}
    assert sorted(kernels) == ["energy_cuda", *(f"energy_cuda{number}" for number in range(2, 7))]
    first, items = kernels["energy_cuda"], 4194304  # e = eo - 0.5 * dv * (po + qo) + 0.5 * w
    assert (first["loaded_bytes"], first["stored_bytes"], first["flop"]) == (5 * 8 * items, 8 * items, 6 * items)
    assert first["limiter"] == "DRAM BW" and 0.9 < first["share_of_roof"] < 1.05

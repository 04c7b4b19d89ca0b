"""Cards whose counters differ from the others', and cards that share a name."""

import json

import pytest

from exports import AMD, CARD, NVIDIA, OPERATIONS, N, imported, nsight, rocprof, totals, triads
from offlens.common.errors import InputError

# The triad reads 16 N bytes, in lines of 128 bytes. MI350 leaves the counter of bubbles at zero.
MI350 = {counter.replace("_EA_", "_EA0_"): count for counter, count in AMD.items()}
MI350 |= {"TCC_EA0_RDREQ_sum": N // 8, "TCC_BUBBLE_sum": 0}
WITHOUT_DRAM = {metric: cell for metric, cell in NVIDIA.items() if not metric.startswith("dram")}
SYSMEM = {
    "lts__d_sectors_fill_sysmem.sum": ("sector", str(16 * N // 32)),
    "lts__t_sectors_aperture_sysmem_op_write.sum": ("sector", str(8 * N // 32)),
}


@pytest.mark.parametrize(
    "more",
    [
        {"TCC_EA0_RDREQ_128B_sum": N // 8},
        {"TCC_EA0_RDREQ_128B_sum": N // 16, "TCC_EA0_RDREQ_64B_sum": N // 8, "TCC_EA0_RDREQ_sum": 3 * N // 16},
        {"SQ_INSTS_VALU_MFMA_MOPS_F6F4": 0},
    ],
    ids=["whole lines", "mixed", "known by another counter"],
)
def test_mi350_reads_are_not_halved(tmp_path, more):
    assert totals(imported(tmp_path, rocprof(3, MI350 | more))) == triads(2, 2e-3)


def test_mi350_needs_its_counter_of_long_reads_from_any_pass(tmp_path):
    with pytest.raises(InputError, match="lacks TCC_EA0_RDREQ_128B_sum"):
        imported(tmp_path, rocprof(3, MI350))
    run = imported(tmp_path, rocprof(3, MI350), rocprof(3, {"TCC_EA0_RDREQ_128B_sum": N // 8}))
    assert totals(run) == triads(2, 2e-3)


def test_blackwells_packed_instructions_count_twice(tmp_path):
    counts = {"fadd": 1, "fadd2": 10, "fmul2": 100, "ffma2": 1000}
    metrics = NVIDIA | {OPERATIONS.format(name): ("inst", str(count)) for name, count in counts.items()}
    operations = imported(tmp_path, nsight(True, metrics, capability="10.0")).kernels[0].batches[0].work.operations
    assert [operations[f"fp32.{kind}"] for kind in ("add", "mul", "fma")] == [21, 200, 2000]


def test_only_the_cards_with_packed_instructions_need_their_counters(tmp_path):
    with pytest.raises(InputError, match="lacks sm__sass_thread_inst_executed_op_fadd2"):
        imported(tmp_path, nsight(True, capability="10.3"))
    assert totals(imported(tmp_path, nsight(True, capability="12.0"))) == triads(2, 2e-3)


@pytest.mark.parametrize(
    "traffic", [SYSMEM, {"lts__t_sectors_aperture_sysmem_lookup_miss.sum": ("sector", str(24 * N // 32))}]
)
def test_a_card_without_dram_counts_the_memory_that_it_shares(tmp_path, traffic):
    metrics = WITHOUT_DRAM | traffic | {CARD: ("", "NVIDIA GB10")}
    assert totals(imported(tmp_path, nsight(True, metrics, capability="12.1"))) == triads(2, 2e-3)


def test_traffic_over_pcie_is_not_taken_for_dram(tmp_path):
    with pytest.raises(InputError, match=r"lacks dram__bytes\.sum"):
        imported(tmp_path, nsight(True, WITHOUT_DRAM | SYSMEM))


@pytest.mark.parametrize(
    ("card", "units", "device"),
    [
        ("NVIDIA A100-SXM4-40GB", 108, "a100"),
        ("NVIDIA A100-SXM4-40GB", 14, None),  # a slice of it
        ("NVIDIA A100 80GB PCIe", 108, None),
        ("NVIDIA H100 PCIe", 114, "h100_pcie"),
        ("NVIDIA H100 NVL", 132, None),
    ],
)
def test_a_card_gets_only_its_own_roofs(tmp_path, card, units, device):
    (limits,) = imported(tmp_path, profile_of(card, units, 40)).limits
    assert (limits and limits.name) == device


def test_a_variant_is_described_by_what_differs(workspace):
    def report(*options):
        return json.loads(workspace.offlens("--import-kernels", "ncu.csv", "--format=json", *options).stdout)

    workspace.write("ncu.csv", profile_of("NVIDIA A100 80GB PCIe", 108, 80))
    unknown = report()
    assert unknown["kernels"][0]["share_of_roof"] is None and "device_id" in unknown["warnings"][0]
    assert "79 GB, unlike A100" in report("--baseline-device=a100")["warnings"][0]
    workspace.write("large.toml", 'device_id = "a100"\nMemory_size = "80 GB"\nMemory_BW = "1750 GB/s"\n')
    described = report("--baseline-device=large.toml")
    assert described["kernels"][0]["share_of_roof"] == pytest.approx(402.65 / 1750) and not described["warnings"]


def profile_of(card, units, gibibytes):
    attributes = {"display_name": card, "multiprocessor_count": units, "total_memory": int(0.99 * gibibytes * 2**30)}
    return nsight(True, NVIDIA | {f"device__attribute_{name}": ("", value) for name, value in attributes.items()})

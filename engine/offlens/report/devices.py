"""Reports on devices: the list, one device's parameters, and their ranking for a program."""

import json
from collections.abc import Sequence

from offlens.common.units import UNKNOWN, range_text, significant, speedup_text, time_text
from offlens.measured.findings import DependencyType
from offlens.model.projection import Projection
from offlens.report.document import encode
from offlens.report.layout import paragraph, printable, table
from offlens_devices import DEFAULT_DEVICE, Device
from offlens_devices.schema import QUANTITIES


def _value(device: Device, key: str) -> str:
    value, unit = device[key], QUANTITIES[key].unit
    if not value:
        return UNKNOWN
    if unit == "B":
        power = min((int(value).bit_length() - 1) // 10, 3)
        return f"{value / 1024**power:.4g} {('B', 'kB', 'MB', 'GB')[power]}"
    scale, unit = {"B/s": (1e-9, "GB/s"), "Hz": (1e-9, "GHz"), "s": (1e6, "µs")}.get(unit, (1, unit))
    return f"{value * scale:.5g} {unit}".strip()


def _peak(device: Device, lanes: str) -> str:
    return significant(2e-12 * device["EU_count"] * device[lanes] * device["Frequency"]) if device[lanes] else UNKNOWN


def devices_text(devices: Sequence[Device]) -> list[str]:
    rows = [
        [
            device.name + "*" * (device.name == DEFAULT_DEVICE),
            _value(device, "EU_count"),
            _value(device, "Frequency"),
            _peak(device, "FP32_lanes"),
            _peak(device, "FP64_lanes"),
            _value(device, "Memory_BW"),
            "integrated" if device.integrated else _value(device, "PCIe_BW"),
        ]
        for device in devices
    ]
    heads = ["Device", ">EU_count", ">Frequency", ">FP32 TFLOP/s", ">FP64 TFLOP/s", ">Memory_BW", ">PCIe_BW"]
    return [
        *table(heads, rows),
        "",
        "* is the default. `offlens --devices NAME` shows all parameters, with their sources.",
    ]


def device_text(device: Device) -> list[str]:
    lines = [f"{device.name}: {device.label}", ""]
    for key, quantity in QUANTITIES.items():
        parameter = device.parameters.get(key)
        lines += paragraph(f"{device.spelling(key):<23}{_value(device, key):<14}{quantity.meaning}", hanging=37)
        source = (
            f"{'estimate; ' * parameter.estimate}{parameter.source}" if parameter else "default" * bool(device[key])
        )
        lines += paragraph(source, 37)
    return lines


def devices_json(devices: Sequence[Device]) -> str:
    described = (
        {
            "name": each.name,
            "label": each.label,
            "parameters": {each.spelling(k): v for k, v in each.parameters.items()},
        }
        for each in devices
    )
    return encode({"devices": list(described)})


def _ranked(projections: Sequence[Projection]) -> list[Projection]:
    return sorted(projections, key=lambda each: -(each.program.amdahl_speedup or 0))


def ranking_text(projections: Sequence[Projection]) -> list[str]:
    rows = [
        [
            each.device.name,
            time_text(each.program.estimated_time_s, 2),
            speedup_text(each.program.amdahl_speedup, each.program.amdahl_speedup_range),
            range_text(each.program.amdahl_speedup_range),
            speedup_text(each.program.accelerated_speedup, each.program.accelerated_speedup_range),
            f"{each.program.accelerated_fraction or 0:.0%}",
            str(sum(bool(loop.offloaded) for loop in each.loops)),
            str(
                sum(
                    bool(loop.offloaded) and loop.dependency_type is DependencyType.PARALLEL_ASSUMED
                    for loop in each.loops
                )
            ),
        ]
        for each in _ranked(projections)
        if each.device
    ]
    program, flags = projections[0].program, "".join(f", {caution.label}" for caution in projections[0].cautions)
    heads = ["Device", ">Time", ">Program", "Range", ">Offloaded code", ">Share", ">Regions", ">Assumed"]
    return [
        *paragraph(f"Speedups vs {program.baseline} ({time_text(program.measured_time_s)}{flags})"),
        "",
        *table(heads, rows),
    ]


def ranking_json(projections: Sequence[Projection]) -> str:
    ranking = [{"device": each.device, "program": each.program} for each in _ranked(projections)]
    return encode({"ranking": ranking, "cautions": projections[0].cautions})


def device_file(device: Device) -> str:
    """TOML for --custom-config. JSON's strings are TOML's too."""

    def quoted(text: str) -> str:
        return json.dumps(printable(text), ensure_ascii=False)

    lines = [f"label = {quoted(device.label)}", "", "[parameters]"]
    for key in (key for key in QUANTITIES if key in device.parameters):
        each = device.parameters[key]
        estimate = "estimate = true, " * each.estimate
        lines.append(f"{key} = {{ value = {each.value:.4g}, {estimate}source = {quoted(each.source)} }}")
    return "\n".join(lines) + "\n"

"""Reports on devices: the list, one device's parameters, and their ranking for a program."""

import json
from collections.abc import Sequence

from offlens.common.units import UNKNOWN, range_text, significant, speedup_text, time_text
from offlens.model.projection import Projection
from offlens.report.document import encode
from offlens.report.layout import paragraph, printable, table
from offlens.report.summary import assumed_count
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
            f"{device.name}*" if device.name == DEFAULT_DEVICE else device.name,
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
        if parameter:
            lines += paragraph(f"estimate; {parameter.source}" if parameter.estimate else parameter.source, 37)
        elif device[key]:
            lines += paragraph("default", 37)
    return lines


def devices_json(devices: Sequence[Device]) -> str:
    described = (
        {
            "name": device.name,
            "label": device.label,
            "parameters": {device.spelling(key): parameter for key, parameter in device.parameters.items()},
        }
        for device in devices
    )
    return encode({"devices": list(described)})


def _ranked(projections: Sequence[Projection]) -> list[Projection]:
    """A device is judged by what it could do for the program, whoever writes the port and however long it runs."""
    return sorted(projections, key=lambda projection: -(projection.program.in_full.long_run_speedup or 0))


def _ranking_row(name: str, projection: Projection) -> list[str]:
    program = projection.program.in_full
    return [
        name,
        time_text(program.estimated_time_s, 2),
        speedup_text(program.amdahl_speedup, program.amdahl_speedup_range),
        range_text(program.amdahl_speedup_range),
        speedup_text(program.long_run_speedup, program.amdahl_speedup_range),
        speedup_text(program.accelerated_speedup, program.accelerated_speedup_range),
        f"{program.accelerated_fraction or 0:.0%}",
        str(sum(bool(result.offloaded) for result in projection.loops)),
        str(assumed_count(projection)),
    ]


def ranking_text(projections: Sequence[Projection]) -> list[str]:
    rows = [_ranking_row(ranked.device.name, ranked) for ranked in _ranked(projections) if ranked.device]
    program, flags = projections[0].program, "".join(f", {caution.label}" for caution in projections[0].cautions)
    if any(projection.program.with_ports_by_hand for projection in projections):
        flags += ", with the loops that need a port by hand"
    heads = ["Device", ">Time", ">Program", "Range", ">Long runs", ">Offloaded code", ">Share", ">Regions", ">Assumed"]
    return [
        *paragraph(f"Speedups vs {program.baseline} ({time_text(program.measured_time_s)}{flags})"),
        "",
        *table(heads, rows),
    ]


def ranking_json(projections: Sequence[Projection]) -> str:
    ranking = [{"device": projection.device, "program": projection.program} for projection in _ranked(projections)]
    return encode({"ranking": ranking, "cautions": projections[0].cautions})


def device_file(device: Device) -> str:
    """Returns TOML for --custom-config. JSON's strings are TOML's too."""

    def quoted(text: str) -> str:
        return json.dumps(printable(text), ensure_ascii=False)

    lines = [f"label = {quoted(device.label)}", "", "[parameters]"]
    for key in (key for key in QUANTITIES if key in device.parameters):
        parameter = device.parameters[key]
        estimate = "estimate = true, " if parameter.estimate else ""
        lines.append(f"{key} = {{ value = {parameter.value:.4g}, {estimate}source = {quoted(parameter.source)} }}")
    return "\n".join(lines) + "\n"

"""What the kernels that ran would take on another device.

A kernel that ran on a GPU is anchored: its time on the target is the measured one, times the model's for the target,
over the model's for that GPU. A CPU's time says nothing of a GPU's, so a kernel that ran there gets the model's own.
"""

from dataclasses import replace

import numpy as np

from offlens.measured.accelerator import KernelRun
from offlens.model import uncertainty
from offlens.model.constants import FITTED
from offlens.model.execution import kernel_times
from offlens.model.kernel_results import KernelEstimate, KernelLevel, KernelResult, RunResult
from offlens.model.limiters import Limiter, ranked
from offlens.model.options import ModelOptions
from offlens.model.table import Array, KernelTable
from offlens.plan.kernel import KernelPlan
from offlens_devices import Device


def modelled_s(table: KernelTable, device: Device) -> Array:
    """Returns kernel time plus launch tax, which together are about what an event or a profiler reports."""
    return kernel_times(table, device, FITTED).kernel_s + device["Launch_latency"] * table.launches


class KernelEstimator:
    """A row of the table is a batch: the launches of one kernel with one range."""

    def __init__(self, run: KernelRun, plans: tuple[KernelPlan, ...]) -> None:
        self._table = KernelTable(plans)
        self._owners = np.array([plan.instance for plan in plans], int)  # each row's kernel
        self._first_rows = {plan.instance: row for row, plan in reversed(list(enumerate(plans)))}
        self._anchored = [False] * len(run.kernels)
        self._anchors = np.ones(len(plans))
        measured_s = [batch.time_s for kernel in run.kernels for batch in kernel.batches if batch.work]
        for number, (accelerator, limits) in enumerate(zip(run.accelerators, run.limits, strict=True)):
            if accelerator.kind != "GPU" or limits is None or not plans:
                continue
            on_it_s = modelled_s(self._table, limits)
            for row, plan in enumerate(plans):
                if run.kernels[plan.instance].accelerator == number:
                    self._anchors[row] = measured_s[row] / on_it_s[row]
                    self._anchored[plan.instance] = True
        transfers = run.transfers or ()
        crossing = [transfer for transfer in transfers if transfer.direction != "on device"]
        self._crossing_bytes = sum(transfer.size_bytes for transfer in crossing)
        self._copies = sum(transfer.count for transfer in crossing)
        self._own_bytes = sum(transfer.size_bytes for transfer in transfers if transfer not in crossing)
        self._measured_transfers_s = sum(transfer.time_s for transfer in transfers)

    def _crossing_s(self, device: Device, options: ModelOptions) -> float:
        """A program that was written for a GPU is taken to pin its memory."""
        if device.integrated or options.hide_transfer_tax or not options.transfers:
            return 0.0
        return self._crossing_bytes / device["PCIe_BW"] + self._copies * device["Copy_latency"]

    def project(
        self, kernels: tuple[KernelResult, ...], run: RunResult, device: Device, options: ModelOptions
    ) -> tuple[tuple[KernelResult, ...], RunResult]:
        """Returns both with their estimates, whose limiters are not ranked yet. The offline page records this."""
        if not self._first_rows:
            return kernels, run
        estimates = self._estimates(kernels, device)
        tax_s = self._crossing_s(device, options) + 2 * self._own_bytes / device["Memory_BW"]
        uncounted_s = sum(kernel.time_s for number, kernel in enumerate(kernels) if number not in estimates)
        time_s = uncounted_s + sum(estimate.time_s for estimate in estimates.values())
        low_s = uncounted_s + sum(estimate.time_range_s[0] for estimate in estimates.values()) + tax_s
        high_s = uncounted_s + sum(estimate.time_range_s[1] for estimate in estimates.values()) + tax_s
        before_s = run.kernel_time_s + self._measured_transfers_s
        estimated_run = replace(
            run,
            estimated_kernel_time_s=time_s,
            estimated_transfer_tax_s=tax_s,
            speedup=before_s / (time_s + tax_s),
            speedup_range=(before_s / high_s, before_s / low_s),
        )
        estimated = tuple(replace(kernel, estimate=estimates.get(number)) for number, kernel in enumerate(kernels))
        return estimated, estimated_run

    def _estimates(self, kernels: tuple[KernelResult, ...], device: Device) -> dict[int, KernelEstimate]:
        """Returns, by their numbers, those of the kernels that were counted."""

        def summed(per_row: Array) -> Array:
            return np.bincount(self._owners, per_row, len(kernels)).astype(float)

        times = kernel_times(self._table, device, FITTED)
        kernel_s = summed(times.kernel_s * self._anchors)
        launch_s = summed(self._table.launches * self._anchors) * device["Launch_latency"]
        limiters_s = {limiter: summed(time_s * self._anchors) for limiter, time_s in times.limiters.items()}
        limiters_s[Limiter.LAUNCH_TAX] = launch_s
        traffic_bytes = {level: summed(moved) for level, moved in times.traffic_bytes.items()}
        total_s = np.maximum(kernel_s + launch_s, 1e-12)
        lowest, highest = uncertainty.device_factors(limiters_s, times.kinds, device, extrapolated=False)
        estimates = {}
        for number, first_row in sorted(self._first_rows.items()):
            measured_s, time_s = kernels[number].time_s, total_s.item(number)
            low_s, high_s = time_s * lowest.item(number), time_s * highest.item(number)
            estimates[number] = KernelEstimate(
                kernel_time_s=kernel_s.item(number),
                launch_tax_s=launch_s.item(number),
                transfer_tax_s=0.0,
                time_s=time_s,
                time_range_s=(low_s, high_s),
                speedup=measured_s / time_s,
                speedup_range=(measured_s / high_s, measured_s / low_s),
                bounded_by=(),
                limiters_s={limiter: alone_s.item(number) for limiter, alone_s in limiters_s.items()},
                memory_levels=tuple(
                    KernelLevel(level, round(moved.item(number)), None, True) for level, moved in traffic_bytes.items()
                ),
                occupancy=times.occupancy.item(first_row),
                anchored=self._anchored[number],
            )
        return estimates


def with_ranked_limiters(kernel: KernelResult) -> KernelResult:
    """Returns the kernel with its limiters in order, and without the levels of memory that it does not use."""
    if kernel.estimate is None:
        return kernel
    bounded_by, limiters_s = ranked(kernel.estimate.limiters_s)
    used = tuple(level for level in kernel.estimate.memory_levels if level.traffic_bytes)
    estimate = replace(kernel.estimate, bounded_by=bounded_by, limiters_s=limiters_s, memory_levels=used)
    return replace(kernel, estimate=estimate)

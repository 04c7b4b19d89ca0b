"""The share of an MPI job's work that falls to one GPU."""

from dataclasses import replace

from offlens.measured.profile import Counts, Handover, Handovers, Instance


def for_one_gpu(counts: Counts, ranks_per_gpu: int) -> Counts:
    """Counts are sums over all ranks. A GPU gets so many times their mean."""
    if not 0 < ranks_per_gpu < counts.ranks:
        return counts
    share = ranks_per_gpu / counts.ranks
    functions = (
        replace(
            work,
            operations=_each(work.operations, share),
            loaded_bytes=_part(work.loaded_bytes, share),
            stored_bytes=_part(work.stored_bytes, share),
        )
        for work in counts.functions
    )
    return replace(
        counts,
        instances=tuple(
            _instance(instance, _part(instance.calls, share) / instance.calls) for instance in counts.instances
        ),
        functions=tuple(functions),
        objects=tuple(replace(object, count=_part(object.count, share)) for object in counts.objects),
        flows=tuple(replace(flow, count=_part(flow.count, share)) for flow in counts.flows),
        ranks=ranks_per_gpu,
        handovers=counts.handovers and _handovers(counts.handovers, share),
    )


def _handovers(whole: Handovers, share: float) -> Handovers:
    def scaled(handovers: tuple[Handover, ...]) -> tuple[Handover, ...]:
        return tuple(
            replace(
                handover,
                size_bytes=_part(handover.size_bytes, share),
                times=_part(handover.times, share),
                most_times=_part(handover.most_times, share),
            )
            for handover in handovers
        )

    return Handovers(scaled(whole.pages), scaled(whole.elements_read), scaled(whole.elements_written))


def _part(amount: int, share: float) -> int:
    return max(round(amount * share), min(amount, 1))


def _each(amounts: dict[str, int], share: float) -> dict[str, int]:
    return {kind: _part(amount, share) for kind, amount in amounts.items()}


def _instance(whole: Instance, share: float) -> Instance:
    names = ("calls", "iterations", "lockstep_iterations", "measured_calls", "loaded_bytes", "stored_bytes")
    spans = (
        replace(
            use,
            instances=use.instances * share,
            needed_bytes=use.needed_bytes * share,
            written_bytes=use.written_bytes * share,
            touched_bytes=use.touched_bytes * share,
        )
        for use in whole.spans
    )
    return replace(
        whole,
        **{name: _part(getattr(whole, name), share) for name in names},  # type: ignore[arg-type]
        operations=_each(whole.operations, share),
        hoistable=_each(whole.hoistable, share),
        accesses=tuple(replace(access, count=_part(access.count, share)) for access in whole.accesses),
        branches=tuple(replace(branch, operations=_each(branch.operations, share)) for branch in whole.branches),
        spans=tuple(spans),
    )

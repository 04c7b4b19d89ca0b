"""The part of a Projection that needs no device: times, counts, verdicts and reasons for caution."""

from collections import Counter, defaultdict
from dataclasses import replace

from offlens.common.places import Place
from offlens.measured.accelerator import KernelRun
from offlens.measured.profile import Loop, Profile
from offlens.model.cautions import cautions_of
from offlens.model.kernel_roofline import measured_kernels, warnings_of
from offlens.model.projection import FunctionResult, LoopCounts, LoopResult, ProgramResult, Projection, Stride
from offlens.plan.program import ProgramPlan
from offlens.plan.tree import flop_of, total_times

FEW_SAMPLES = 20
TOO_SHORT_SAMPLES = 4


def measured(plan: ProgramPlan) -> Projection:
    profile = plan.profile
    times = measured_times(profile)
    cautions = cautions_of(plan, {key for key, time in times.items() if time[2] >= FEW_SAMPLES})
    labels = tuple(caution.label for caution in cautions)
    ran = [
        loop
        for loop in profile.program.loops
        if loop.id in plan.verdicts or (loop.id in times and not (loop.library and profile.counts))
    ]
    loops = tuple(_loop(plan, loop, times.get(loop.id), labels) for loop in ran)
    tree = profile.survey.tree if profile.survey else ()
    samples = sum(node.samples for node in tree)
    run = profile.survey.run if profile.survey else profile.counts.run if profile.counts else None
    total_s = sum(node.self_s for node in tree) if samples >= TOO_SHORT_SAMPLES else None
    warnings = [
        f"{loop.position}: {plan.verdicts[loop.id].warning}."
        for loop in ran
        if loop.id in plan.verdicts and plan.verdicts[loop.id].warning
    ]
    if profile.survey and total_s is None:
        warnings.append(
            "The run was too short to sample, so it has no times or speedups. Use an input that runs for a "
            "second or more."
        )
    if profile.counts and not loops and not profile.kernels:
        warnings.append("The program ran no loops of its own, so there is nothing to offload.")
    if run and run.exit_status:
        warnings.append(f"The program exited with status {run.exit_status}. It was analysed as far as it ran.")
    program = ProgramResult(run.command if run else (), run.directory if run else "", _baseline(plan), total_s, samples)
    if profile.survey:
        program = replace(program, threads=profile.survey.threads, rank_times_s=profile.survey.rank_times_s)
    projection = Projection(
        None, program, loops, _functions(profile, times), (), cautions, tuple(warnings), profile.program.sources
    )
    return _with_kernels(projection, plan, profile.kernels) if profile.kernels else projection


def _with_kernels(projection: Projection, plan: ProgramPlan, run: KernelRun) -> Projection:
    kernels, summary = measured_kernels(plan, run)
    program, label = projection.program, run.accelerators[0].label
    if not plan.profile.survey:
        program = replace(program, command=run.command, directory=run.directory, baseline=label)
        program = replace(program, measured_time_s=run.elapsed_s or run.busy_s)
    return replace(
        projection,
        program=program,
        warnings=tuple(dict.fromkeys((*projection.warnings, *warnings_of(kernels, run)))),
        sources=run.sources | projection.sources,
        kernels=kernels,
        kernel_run=summary,
    )


def _baseline(plan: ProgramPlan) -> str:
    """Returns the cores, threads or ranks that one GPU takes the place of."""
    survey = plan.profile.survey
    threads, ranks = (survey.threads, len(survey.rank_times_s)) if survey else (1, 0)
    ranks = min(ranks, plan.options.ranks_per_gpu or ranks)
    if ranks > 1:
        return f"{ranks} ranks of {threads} threads" if threads > 1 else f"{ranks} ranks"
    return f"{threads} threads" if threads > 1 else "1 core"


Times = dict[int | Place, tuple[float, float, int]]


def measured_times(profile: Profile) -> Times:
    """Returns the total time, self time and samples of each sampled loop and function."""
    sums: Times = defaultdict(lambda: (0.0, 0.0, 0))
    survey = profile.survey
    if survey and sum(node.samples for node in survey.tree) >= TOO_SHORT_SAMPLES:
        for node, (total_s, samples) in zip(survey.tree, total_times(survey), strict=True):
            before = sums[node.function or node.loop]
            sums[node.function or node.loop] = before[0] + total_s, before[1] + node.self_s, before[2] + samples
    return dict(sums)


def _loop(plan: ProgramPlan, loop: Loop, time: tuple[float, float, int] | None, labels: tuple[str, ...]) -> LoopResult:
    verdict = plan.verdicts.get(loop.id)
    return LoopResult(
        loop=loop,
        total_time_s=time[0] if time else None,
        self_time_s=time[1] if time else None,
        samples=time[2] if time else 0,
        counts=_counts(plan, loop) if loop.id in plan.tree.of_loop else None,
        dependency_type=verdict.type if verdict else None,
        dependency_basis=verdict.basis if verdict else None,
        dependency_notes=verdict.notes if verdict else (),
        dependencies=verdict.dependences if verdict else (),
        reductions=verdict.reductions if verdict else (),
        private=verdict.private if verdict else (),
        checkable=verdict.checkable if verdict else False,
        checked_calls=check.checked_calls if (check := plan.profile.checks.get(loop.id)) else None,
        imbalance=plan.profile.survey.imbalances.get(loop.id) if plan.profile.survey else None,
        cautions=(*labels, *(["few samples"] if time and time[2] < FEW_SAMPLES else [])),
    )


def _counts(plan: ProgramPlan, loop: Loop) -> LoopCounts:
    tree = plan.tree
    every = [tree.instances[index] for index in tree.of_loop[loop.id]]
    within = [tree.instances[member] for index in tree.outermost[loop.id] for member in tree.subtree(index)]
    operations = sum((tree.operations[index] for index in tree.outermost[loop.id]), Counter[str]())
    calls, iterations = sum(instance.calls for instance in every), sum(instance.iterations for instance in every)
    strides = (
        Stride(
            access.variable,
            access.place.line if access.place else None,
            access.writes,
            tuple(p.stride_bytes if p and p.regularity >= 0.75 else None for p in access.patterns),
        )
        for access in max(every, key=lambda instance: instance.iterations).accesses
    )
    return LoopCounts(
        calls=calls,
        iterations=iterations,
        min_trips=min(instance.least_trips for instance in every),
        mean_trips=iterations / calls,
        max_trips=max(instance.most_trips for instance in every),
        flop=flop_of(operations),
        operations=dict(sorted(operations.items())),
        loaded_bytes=sum(instance.loaded_bytes for instance in within),
        stored_bytes=sum(instance.stored_bytes for instance in within),
        strides=tuple(dict.fromkeys(strides)),
        threads=max(tree.threads(loop.id), _threads_left_out(plan.profile, loop)),
        teams=max(instance.teams for instance in every),
    )


def _threads_left_out(profile: Profile, loop: Loop) -> int:
    """The twin runs Fortran's parallel loops on one thread, so only the survey has seen the others."""
    is_in_fortran = any(unit.fortran and unit.file == loop.file for unit in profile.program.units)
    return profile.survey.threads if loop.threaded and is_in_fortran and profile.survey else 1


def _functions(profile: Profile, times: Times) -> tuple[FunctionResult, ...]:
    lines = {replace(place, line=0, column=0): place.line for place in reversed(profile.program.functions)}
    work = {counted.function: counted for counted in profile.counts.functions} if profile.counts else {}
    own_s: dict[Place, float] = defaultdict(float)  # a function's self time includes that of its loops
    owners: list[Place | None] = []
    for node in profile.survey.tree if profile.survey else ():
        owners.append(owner := node.function or owners[node.parent])
        if owner:
            own_s[owner] += node.self_s
    results = []
    for place in sorted({*work, *(key for key in times if isinstance(key, Place))}):
        done, time = work.get(place), times.get(place)
        results.append(
            FunctionResult(
                name=place.function,
                file=place.file or None,
                line=place.line or lines.get(place),
                total_time_s=time[0] if time else None,
                self_time_s=own_s[place] if time else None,
                flop=flop_of(done.operations) if done else None,
                operations=dict(sorted(done.operations.items())) if done else None,
                loaded_bytes=done.loaded_bytes if done else None,
                stored_bytes=done.stored_bytes if done else None,
            )
        )
    return tuple(results)

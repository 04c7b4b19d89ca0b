"""What loops would take with threads on all of the host's cores: the other choice that a user has."""

import math

import numpy as np

from offlens.model.table import Array
from offlens.plan.host_traffic import HostTraffic
from offlens.plan.program import ProgramPlan

_FORK_AND_JOIN_S = 0.8e-6  # for each doubling of the threads
_SECOND_THREAD_GAIN = 1.2  # of a core that runs two or more


class AllCores:
    """A loop shares its measured time among the cores, unless the memory's bandwidth takes longer."""

    def __init__(self, plan: ProgramPlan) -> None:
        self._plan, survey = plan, plan.profile.survey
        host = survey.host if survey else None
        self.cpus = survey.host_cores if survey else 1
        threads_per_core = max(host.caches[0].shared_by, 1) if host and host.caches else 1
        self._cores = self.cpus / threads_per_core * (_SECOND_THREAD_GAIN if threads_per_core > 1 else 1)
        self._ranks = (
            max(survey.crowding / max(survey.threads, 1), 1) if survey else 1
        )  # on the machine, each with its share of it
        memory_s = self._memory_times_s()
        self.time_s: Array = np.array([self._time_s(row, memory_s) for row in range(len(plan.kernels))], float)

    def _memory_times_s(self) -> list[float]:
        """Returns, for each loop instance, the least time for its own traffic past the caches."""
        tree, survey, counts = self._plan.tree, self._plan.profile.survey, self._plan.profile.counts
        if not (survey and survey.host and survey.memory_rate and counts):
            return [0.0] * len(tree.instances)
        moved = HostTraffic(tree, counts.objects).beyond(survey.host.cache_bytes / self._ranks)
        return [size_bytes * self._ranks / survey.memory_rate for size_bytes in moved]

    def _time_s(self, row: int, memory_s: list[float]) -> float:
        kernel, tree, survey = self._plan.kernels[row], self._plan.tree, self._plan.profile.survey
        now_s = tree.time_s[kernel.instance]
        if not kernel.parallel or not survey:
            return now_s
        is_threaded = self._plan.profile.program.loops[self._plan.loop_of(row) - 1].threaded
        threads, cores = survey.threads if is_threaded else 1, max(self._cores / self._ranks, 1)
        busiest_share = math.ceil(kernel.work_items / math.ceil(cores)) * math.ceil(cores) / cores / kernel.work_items
        least_s = sum(memory_s[member] for member in tree.subtree(kernel.instance))
        shared_s = min(max(now_s * threads * busiest_share, least_s), now_s)
        return shared_s + (0.0 if threads > 1 else kernel.launches * _FORK_AND_JOIN_S * math.log2(cores))

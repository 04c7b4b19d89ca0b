"""Profiles of random programs: nested loops, loops with several callers, and data that passes among them."""

import random
from collections import defaultdict

from offlens.common.places import Place
from offlens.measured import profile
from offlens.measured.profile import NO_PARENT

_RUN = profile.Run(("app",), "/", 1.0, 0)
_OBJECT_BYTES = (40_000, 4_000_000, 40_000_000)


def generated_profile(seed, loop_count):
    generator = random.Random(seed)
    kinds = ["small", "stack", *generator.choices(["heap", "global"], k=4)]
    objects = [profile.MemoryObject(kind, kind, None, 1, generator.choice(_OBJECT_BYTES)) for kind in kinds]
    instances = _instances(generator, loop_count, objects)
    flows = _flows(generator, instances)
    handovers = profile.Handovers(*(_handovers(generator, instances, objects, count) for count in (14, 2, 2)))
    loops = [profile.Loop(at, "/app.c", at, 1, 0, at, 2, "main", False) for at in range(1, loop_count + 1)]
    counts = profile.Counts(_RUN, tuple(instances), (), tuple(objects), flows, handovers=handovers)
    return profile.Profile(profile.Program("", {}, tuple(loops), (), ()), _survey(generator, instances), counts)


def _instances(generator, loop_count, objects):
    """A loop lies only in loops with smaller ids, and has up to three callers."""
    instances = []
    for loop in range(1, loop_count + 1):
        callers = [NO_PARENT, NO_PARENT, *range(len(instances))]
        for parent in sorted(set(generator.choices(callers, k=generator.choice((1, 2, 3))))):
            calls = generator.choice((1, 3, 10)) * (instances[parent].calls if parent != NO_PARENT else 1)
            spans = []
            for index in generator.sample(range(2, len(objects)), 2):
                size = objects[index].largest_bytes * calls
                spans.append(profile.Span(index, calls, generator.choice((0, size)), generator.choice((0, size)), size))
            trips = generator.choice((1000, 100_000))
            evidence = profile.Evidence(obstacle="it breaks") if loop == 1 else profile.Evidence()
            instance = profile.Instance(
                parent, loop, (), calls, calls * trips, trips, trips, calls * trips, calls, False,
                {"fp64.add": calls * trips}, {}, 0, 0, (), 0, (), (), tuple(spans), (), evidence,
            )  # fmt: skip
            instances.append(instance)
    return instances


def _users(instances):
    users = defaultdict(lambda: [NO_PARENT])
    for index, instance in enumerate(instances):
        for span in instance.spans:
            users[span.object].append(index)
    return users


def _flows(generator, instances):
    flows = []
    for index, users in _users(instances).items():
        for _ in range(3):
            parent, count = NO_PARENT, generator.choice((1, 4, 30))
            for user in generator.sample(users, min(len(users), generator.randint(2, 4))):
                flows.append(profile.Flow(parent, index, user, count))
                parent, count = len(flows) - 1, generator.randint(1, count)
    return tuple(flows)


def _handovers(generator, instances, objects, count):
    handovers = []
    for index, users in generator.choices(list(_users(instances).items()), k=count):
        times = generator.choice((1, 4, 30))
        giver, taker = generator.sample(users, 2)
        handovers.append(profile.Handover(index, giver, taker, objects[index].largest_bytes * times, times, times))
    return tuple(handovers)


def _survey(generator, instances):
    """Some loops have no samples."""
    tree = [profile.TimeNode(NO_PARENT, 0, Place("/app.c", 0, 0, "main"), 0.1, 100)]
    for instance in instances:
        samples = generator.choice((0, 10, 20, 50, 100))
        tree.append(profile.TimeNode(instance.parent + 1, instance.loop, None, samples * 2e-4, samples))
    return profile.Survey(_RUN, 2e-4, 1, 1, tuple(tree))

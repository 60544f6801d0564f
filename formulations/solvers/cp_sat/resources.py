"""Cliques of disjunctions, each of which is a resource that processes one task at a time."""

import math
from collections import Counter, defaultdict
from itertools import islice, permutations
from typing import NamedTuple

import numpy as np

from formulations.solvers.cp_sat.disjunctions import Disjunction, Precedence

type Task = tuple[int, int | None]
"""A column, and the literal under which the task uses the resource, if it is optional."""

# For two tasks, NoOverlap propagates no more than their two precedences do.
MIN_TASK_COUNT = 3
# A clique whose pairs are mostly in earlier cliques is dropped, which keeps the total size linear.
MIN_NEW_SHARE = 0.5
# Longer than the route of a job. The limit keeps the search for paths linear in a large project network.
MAX_VISITED_COLUMNS = 100


class Interval(NamedTuple):
    """From x[column] - lead to x[column] + lag."""

    column: int
    presence: int | None
    lead: int
    lag: int


class Resource(NamedTuple):
    """Intervals that provably do not overlap."""

    intervals: list[Interval]
    replaced: list[Disjunction]
    """The disjunctions that hold whenever the intervals do not overlap. Their selectors are redundant."""


def find_resources(disjunctions: list[Disjunction], precedences: list[Precedence]) -> list[Resource]:
    """Greedily extend each disjunction that no clique contains yet to a maximal clique."""
    graph, resources = _DelayGraph(disjunctions, precedences), []
    covered: set[tuple[Task, Task]] = set()
    for first, second in graph.disjunctions:
        if (first, second) in covered:
            continue
        clique = [first, second]
        for candidate in graph.delays[first] | graph.delays[second]:
            if all(graph.is_ordered(member, candidate) for member in clique):
                clique.append(candidate)
        previous_count = len(covered)
        covered.update(permutations(clique, 2))
        if len(clique) >= MIN_TASK_COUNT and len(covered) - previous_count >= MIN_NEW_SHARE * math.perm(
            len(clique), 2
        ):
            resources.append(_build_resource(graph, clique))
    return resources


class _DelayGraph:
    """The delay from one task to another, if both are present and run in that order."""

    def __init__(self, disjunctions: list[Disjunction], precedences: list[Precedence]) -> None:
        self.delays: dict[Task, dict[Task, int]] = defaultdict(dict)
        self.disjunctions: dict[tuple[Task, Task], Disjunction] = {}
        self._successors: dict[int, list[Precedence]] = defaultdict(list)
        self._paths: dict[int, dict[int, tuple[Precedence, ...]]] = {}
        for precedence in precedences:
            if precedence.base_delay >= 0:
                self._successors[precedence.before].append(precedence)
        counts: Counter[Task] = Counter(
            (column, literal)
            for forward, _, condition, _ in disjunctions
            for column in (forward.before, forward.after)
            for literal in condition
        )
        for disjunction in disjunctions:
            forward, backward, condition, _ = disjunction
            delays = [each.compute_delay(each.triggers | condition) for each in (forward, backward)]
            if min(delays) <= 0:
                continue
            # A literal goes to the task with which it occurs more often. Either choice is valid.
            one, other, *_ = *condition, None, None
            first, second = max(
                ((forward.before, one), (forward.after, other)),
                ((forward.before, other), (forward.after, one)),
                key=lambda tasks: counts[tasks[0]] + counts[tasks[1]],
            )
            self.delays[first][second], self.delays[second][first] = delays
            self.disjunctions[first, second] = self.disjunctions[second, first] = disjunction

    def is_ordered(self, first: Task, second: Task) -> bool:
        """Whether a disjunction, or a path of precedences, makes one of the tasks follow the other."""
        return min(self.compute_delay(first, second), self.compute_delay(second, first)) < math.inf

    def compute_delay(self, first: Task, second: Task) -> float:
        """Infinite if no positive delay is known. Tasks of one job have a path instead of a disjunction."""
        if second in self.delays[first]:
            return self.delays[first][second]
        literals = frozenset(presence for _, presence in (first, second) if presence is not None)
        path = self._find_paths(first[0]).get(second[0], ())
        return sum(precedence.compute_delay(literals) for precedence in path) or math.inf

    def _find_paths(self, source: int) -> dict[int, tuple[Precedence, ...]]:
        """Search the unconditional precedences breadth first, for a path to each column near `source`."""
        if source not in self._paths:
            paths = self._paths[source] = {source: ()}
            queue = [source]
            for column in islice(queue, MAX_VISITED_COLUMNS):
                for precedence in self._successors[column]:
                    if precedence.after not in paths:
                        paths[precedence.after] = (*paths[column], precedence)
                        queue.append(precedence.after)
        return self._paths[source]


def _build_resource(graph: _DelayGraph, clique: list[Task]) -> Resource:
    """Choose long intervals with lag[j] + lead[k] <= delay[j, k], for columns that are starts or ends."""
    delays = np.array([[graph.compute_delay(first, second) for second in clique] for first in clique])
    durations, reverse_durations = delays.min(axis=1), delays.min(axis=0)
    leads, lags = max(
        ((delays - durations[:, None]).min(axis=0), durations),
        (reverse_durations, (delays - reverse_durations).min(axis=1)),
        key=lambda parts: parts[0].sum() + parts[1].sum(),
    )
    is_tight = lags[:, None] + leads == delays
    pairs = np.argwhere(np.triu(is_tight & is_tight.T)).tolist()
    disjunctions = (graph.disjunctions.get((clique[j], clique[k])) for j, k in pairs)
    intervals = [
        Interval(*task, int(lead), int(lag)) for task, lead, lag in zip(clique, leads, lags, strict=True)
    ]
    return Resource(intervals, [each for each in disjunctions if each and each.selectors])

"""The exact best subsets of one size (Algorithm 2), in chunks that any executor can run."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from symeq.arrays import Ints
from symeq.parallel import Runner, stop_signal
from symeq.progress import advance, progress
from symeq.search.branch import SCREENED_LEVELS, Stack, explore
from symeq.search.local import Neighbours
from symeq.search.problem import Problem
from symeq.search.space import Constraints, Leaders, Space, batches, offer_all

Task = tuple[Ints, Ints]
"""The columns already chosen, and the candidates that complete them."""

# Chunks run in waves that share one starting list of leaders. The width is fixed, so that neither the
# answer nor the work depends on the number of threads.
_WAVE = 64
# Work per chunk: small at first, to spread the tree over threads, then about 20 ms so that Ctrl-C is heard.
_FIRST_CHUNK, _LARGEST_CHUNK = 2_000_000, 64_000_000
# Less work than this is over before threads have started.
_WORTH_SHARING = 16_000_000


@dataclass(frozen=True)
class Effort:
    work: int
    """In units of one screened model."""
    complete: bool


def _run(
    problem: Problem, constraints: Constraints, start: Leaders, cap: float, budget: int, task: Task
) -> tuple[Ints, int, list[Task]]:
    """The task's new leaders, its work, and the tasks into which its remainder splits."""
    chosen, candidates = task
    leaders, size, depth = start.copy(), start.models.shape[1], len(chosen)
    stack = Stack.of(problem.height, size, chosen, candidates, stop_signal())
    work, reached = explore(Space.of(problem, constraints, size), leaders, stack, depth, cap, budget)
    rest = [
        (stack.chosen[: depth + level].copy(), stack.names[level, : stack.remaining[level]].copy())
        for level in range(reached + 1)
        if stack.remaining[level] >= size - depth - level
    ]
    rest = [task] if stack.signal[0] else rest
    changed = not np.array_equal(leaders.rss, start.rss)
    return leaders.found().models if changed else leaders.models[:0], work, rest


def _enumerate_few(
    problem: Problem, constraints: Constraints, candidates: Ints, leaders: Leaders, runner: Runner
) -> Effort:
    """Up to two free columns: too few for the screen, and few enough to measure directly."""
    size = leaders.models.shape[1]
    free = size - len(constraints.required)
    parents = np.array([constraints.required], np.int64)
    if free == 0:
        offer_all(Space.of(problem, constraints, size), leaders, parents)
        return Effort(1, True)
    if free == 1:
        Neighbours(problem, constraints, candidates, size).add(leaders, parents)
        return Effort(len(candidates), True)
    parents = np.column_stack([parents.repeat(len(candidates), axis=0), candidates])
    neighbours = Neighbours(problem, constraints, candidates, size)
    # Each batch adds only the candidates up to its own, so several batches halve the work.
    for part in batches(len(candidates), 32 * len(candidates) * problem.height):
        if runner.expired:
            return Effort(part.start * len(candidates), False)
        neighbours.add(leaders, parents[part], part.stop)
        advance()
    return Effort(math.comb(len(candidates), 2), True)


def search_size(
    problem: Problem,
    constraints: Constraints,
    candidates: Ints,
    leaders: Leaders,
    runner: Runner,
    cap: float = math.inf,
    budget: float = math.inf,
) -> Effort:
    """Complete `leaders` with every better model of their size whose rss is under `cap`.

    Models hold the required columns and any of `candidates`. Stops early after `budget` work.
    """
    size = leaders.models.shape[1]
    free = size - len(constraints.required)
    if free > len(candidates) or size > problem.height or cap <= problem.lowest_rss:
        return Effort(0, True)
    if free < SCREENED_LEVELS:
        return _enumerate_few(problem, constraints, candidates, leaders, runner)
    space = Space.of(problem, constraints, size)
    tasks: list[Task] = [(np.array(constraints.required, np.int64), candidates)]
    work = 0
    while tasks and work < budget and not runner.expired and not stop_signal()[0]:
        wave, tasks = tasks[-_WAVE:], tasks[:-_WAVE]
        # The largest first, so that no thread is left alone with one at the end.
        wave.sort(key=lambda task: -math.comb(len(task[1]), size - len(task[0])))
        chunk = int(min(max(_FIRST_CHUNK, work // _WAVE), _LARGEST_CHUNK, (budget - work) / len(wave)))
        run = partial(_run, problem, constraints, leaders.copy(), cap, chunk)
        factoring = sum(len(names) ** 2 * problem.height for _, names in wave)
        is_long = chunk * len(wave) + factoring >= _WORTH_SHARING
        for models, done, rest in runner.map_long(run, wave) if is_long else map(run, wave):
            offer_all(space, leaders, models)
            work += done
            advance(done)
            tasks += rest
    return Effort(work, not tasks)


@progress("Searching")
def best_of_each_size(problem: Problem, largest: int, top: int, runner: Runner) -> dict[int, Leaders]:
    """The exact `top` subsets of every size from 1 to `largest`."""
    constraints, candidates = Constraints(), np.arange(problem.terms)
    neighbours = Neighbours(problem, constraints, candidates, largest)
    found: dict[int, Leaders] = {}
    for size in range(1, largest + 1):
        leaders = Leaders.empty(min(top, math.comb(problem.terms, size)), size)
        if size >= SCREENED_LEVELS:
            neighbours.add(leaders, found[size - 1].models)
            neighbours.swap(leaders)
        search_size(problem, constraints, candidates, leaders, runner)
        found[size] = leaders.found()
    return found

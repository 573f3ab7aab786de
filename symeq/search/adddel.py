"""Successive Add/Del selection: stages of additions and of deletions, until the score settles."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from symeq.arrays import Floats, Ints
from symeq.parallel import Runner
from symeq.progress import advance
from symeq.search.belsley import entanglement
from symeq.search.problem import EXACT_RSS, Model, Problem
from symeq.search.scs import Family, Judge
from symeq.search.space import measure
from symeq.search.updating import Factor

DELETIONS = ("both", "saliency", "belsley")
# Additions that the judge scores at each step, out of a cheaper ranking of them all.
_SCREENED = 8
# How many steps a stage goes on past its peak. Each round that finds nothing better digs deeper.
_OVERSHOOTS = (3, 4, 6, 8)
# A round must gain this many nats to count as progress.
_SETTLED = 0.01
_MOST_ROUNDS = 40


@dataclass(frozen=True)
class Move:
    column: int
    added: bool
    model: Model
    """After the move."""
    score: float


class AddDel:
    """A path through the models of one family. It remembers every model that it scored on the way."""

    def __init__(
        self, problem: Problem, family: Family, judge: Judge, log_prior: Floats, largest: int, runner: Runner
    ) -> None:
        """`log_prior` is per column, and only decides which additions the judge gets to see."""
        self._problem, self._constraints, self._judge = problem, family.constraints, judge
        self._largest, self._runner = min(largest, problem.height), runner
        self._log_prior = np.full(problem.terms, -np.inf)
        self._log_prior[family.candidates] = log_prior[family.candidates]
        self._factor = Factor(problem)
        self.path: list[Move] = []
        self.scored: list[tuple[Ints, Floats]] = []
        """Models of one size as rows, in any column order, and their scores."""
        self.work = 0
        for column in family.constraints.required:
            self._factor.add(column)
        self._record(np.array([self._factor.model], np.int64), np.array([self._factor.rss]))

    @property
    def best_score(self) -> float:
        return max(float(scores.max()) for _, scores in self.scored)

    def is_beaten_by(self, score: float) -> bool:
        return score > self.best_score + _SETTLED

    def jump(self, model: Sequence[int]) -> None:
        """Go to a model of independent columns."""
        for column in sorted(set(self._factor.model) - set(model)):
            self._move(column, False)
        for column in [column for column in model if column not in self._factor.model]:
            self._move(column, True)

    def settle(self, deletion: str) -> None:
        """Alternate the two stages until several rounds in a row bring nothing better."""
        rules = itertools.cycle(DELETIONS[1:] if deletion == "both" else [deletion])
        best, idle = self.best_score, 0
        for rule in itertools.islice(rules, _MOST_ROUNDS):
            self._stage(self._add, _OVERSHOOTS[idle])
            self._stage(partial(self._delete, rule), _OVERSHOOTS[idle])
            best, idle = self.best_score, 0 if self.best_score > best + _SETTLED else idle + 1
            if idle == len(_OVERSHOOTS) or self._runner.expired:
                break
        self._exchange()

    def _exchange(self) -> None:
        """From the best model, delete each column in turn and add the best one. Near-copies change places so."""
        best = -math.inf
        while self.best_score > best + _SETTLED and not self._runner.expired:
            models, scores = max(self.scored, key=lambda pair: pair[1].max())
            best = scores.max()
            self.jump(models[np.argmax(scores)].tolist())
            for column in self._factor.model[len(self._constraints.required) :]:
                if not self._runner.expired:
                    self._move(column, False)
                    self._add()

    def _stage(self, step: Callable[[], bool], overshoot: int) -> None:
        peak, since = -math.inf, 0
        while since < overshoot and not self._runner.expired and step():
            advance()
            score = self.path[-1].score
            peak, since = (score, 0) if score > peak else (peak, since + 1)

    def _record(self, models: Ints, rss: Floats) -> Floats:
        if self._constraints.signs is not None or self._constraints.conflicts is not None:
            rss = measure(self._problem, self._constraints, models)
        self.scored.append((models, self._judge.score(models, np.maximum(rss, EXACT_RSS))))
        return self.scored[-1][1]

    def _move(self, column: int, added: bool, score: float | None = None) -> None:
        (self._factor.add if added else self._factor.delete)(column)
        model = tuple(sorted(self._factor.model))
        if score is None:
            score = self._record(np.array([model], np.int64), np.array([self._factor.rss]))[0]
        self.path.append(Move(column, added, model, float(score)))

    def _add(self) -> bool:
        model, signs, conflicts = self._factor.model, self._constraints.signs, self._constraints.conflicts
        if len(model) >= self._largest or self._factor.rss < EXACT_RSS:
            return False
        rss, coefficients = self._factor.additions()
        promise = self._log_prior - self._problem.rows / 2 * np.log(np.maximum(rss, EXACT_RSS))
        promise[model] = -np.inf
        if signs is not None:
            promise[coefficients * signs < 0] = -np.inf
        if conflicts is not None:
            promise[conflicts[model].any(axis=0)] = -np.inf
        self.work += len(promise)
        columns = np.argpartition(-promise, min(_SCREENED, len(promise)) - 1)[:_SCREENED]
        columns = np.sort(columns[promise[columns] > -np.inf])
        if not len(columns):
            return False
        models = np.empty((len(columns), len(model) + 1), np.int64)
        models[:, :-1], models[:, -1] = model, columns
        scores = self._record(models, rss[columns])
        self._move(int(columns[np.argmax(scores)]), True, scores.max())
        return True

    def _delete(self, rule: str) -> bool:
        model, fixed = np.array(self._factor.model, np.int64), len(self._constraints.required)
        if len(model) == fixed:
            return False
        models = np.broadcast_to(model, (len(model),) * 2)[~np.eye(len(model), dtype=np.bool_)]
        scores = self._record(models.reshape(len(model), -1)[fixed:], self._factor.deletions()[fixed:])
        self.work += len(scores)
        place = np.argmax(scores if rule == "saliency" else entanglement(self._factor.triangle)[fixed:])
        self._move(int(model[fixed + place]), False, scores[place])
        return True

    def leaders(self, top: int) -> list[Ints]:
        """The `top` models scored and the best of every size, as one array of sorted rows for each size."""
        known = {
            tuple(model): score
            for models, scores in self.scored
            for model, score in zip(np.sort(models, axis=1).tolist(), scores.tolist(), strict=True)
        }
        by_size: dict[int, list[Model]] = {}
        for rank, model in enumerate(sorted(known, key=known.__getitem__, reverse=True)):
            if rank < top or len(model) not in by_size:
                by_size.setdefault(len(model), []).append(model)
        return [np.array(by_size[size], np.int64) for size in sorted(by_size)]

    def shortlist(self, count: int) -> Ints:
        """The columns of the best models scored, about `count` of them."""
        rating = np.full(self._problem.terms, -np.inf)
        for models, scores in self.scored:
            np.maximum.at(rating, models, scores[:, None])
        best = np.argsort(-rating, kind="stable")[:count]
        return np.sort(best[rating[best] > -np.inf])

"""What a system's search may choose from, and how likely each choice is before the data are seen."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symeq.arrays import Flags, Floats, Ints
from symeq.bayes.prior import ModelPrior
from symeq.bayes.rules import Rules
from symeq.dynamics.starts import WeakForm
from symeq.search.problem import Model

# Terms up to this degree make up most laws.
SIMPLE = 2.0
# Prior prices in nats. A trajectory covers little of its space, so that many terms mimic each other on it and
# the prior has more to decide than in a regression. They follow how often such terms occur in published models.
_PER_TERM, _PER_DEGREE, _PER_HIGH_DEGREE = 1.0, 1.2, 1.9
# Most states grow or decay in proportion to themselves.
_OWN_STATE_DISCOUNT = 3.0


@dataclass(frozen=True, eq=False)
class SystemPrior:
    """Each equation has its own prior over its terms. Arrays are by the library's columns."""

    by_column: Floats
    by_size: Floats
    """(equations, sizes)"""
    members: Floats
    """(columns, equations): one where the column counts towards the equation's size."""
    kinds: Ints
    """Columns of one kind are the same term in different equations."""
    refunds: Floats
    """One interaction often drives several states, so a term's degree is paid for only once."""
    scales: Floats
    """The weight at which a term is as large as its equation's rate."""

    def __call__(self, models: Ints) -> Floats:
        sizes = self.members[models].sum(axis=1).astype(np.int64)
        alone = self.by_column[models].sum(axis=1) + self.by_size[np.arange(len(self.by_size)), sizes].sum(axis=1)
        kinds, places = self.kinds[models], np.arange(models.shape[1])
        repeated = ((kinds[:, :, None] == kinds[:, None, :]) & (places[:, None] > places)).any(axis=2)
        return alone + (self.refunds[models] * repeated).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Offer:
    """The library's columns as the search sees them. Parameters come last, and are required."""

    prior: SystemPrior
    required: Model
    free: Flags
    complexity: Floats
    equations: Ints

    @classmethod
    def of(cls, weak: WeakForm, rules: Sequence[Rules]) -> "Offer":
        """`rules` has one entry for each equation."""
        setting, library = weak.setting, weak.setting.library
        padding = (0, len(library.parameters))
        complexity = np.pad(np.concatenate([own.complexity for own in rules]), padding)
        free = np.pad(np.concatenate([np.isfinite(own.log_odds) for own in rules]), padding)
        # A constant is no likelier than a linear term.
        refunds = _PER_DEGREE * np.clip(complexity - 1, 0, SIMPLE - 1) + _PER_HIGH_DEGREE * np.maximum(
            complexity - SIMPLE, 0
        )
        own_state = [term == library.states[at] for term, at in zip(library.terms, library.equations, strict=True)]
        costs = refunds - _OWN_STATE_DISCOUNT * np.pad(np.array(own_state, np.float64), padding)
        by_column, members = np.zeros(library.width), np.zeros((library.width, len(rules)))
        by_size, required = np.full((len(rules), library.width + 1), -np.inf), []
        edges = itertools.pairwise(itertools.accumulate((len(own.complexity) for own in rules), initial=0))
        for equation, (own, (start, stop)) in enumerate(zip(rules, edges, strict=True)):
            required += [start + column for column in own.constraints.required]
            free[required] = False
            counted = members[start:stop, equation] = free[start:stop]
            largest = stop - start if own.max_terms is None else own.max_terms - len(own.constraints.required)
            odds = np.where(counted, own.log_odds - _PER_TERM, 0.0)
            prior = ModelPrior.sparse(counted, odds, min(largest, stop - start), costs[start:stop], None)
            by_column[start:stop], by_size[equation, : len(prior.by_size)] = prior.by_column, prior.by_size
        sizes = np.where(weak.term_sizes > 0, weak.term_sizes, 1.0)
        scales = np.append(setting.rate_sizes[library.equations] / sizes, np.abs(weak.parameters))
        kinds = np.pad(weak.terms.rows, padding, constant_values=-1)
        return cls(
            SystemPrior(by_column, by_size, members, kinds, refunds * free, np.where(scales > 0, scales, 1.0)),
            (*required, *range(len(library.terms), library.width)),
            free,
            complexity,
            np.pad(library.equations, padding, constant_values=-1),
        )

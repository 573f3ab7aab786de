"""What a choice among subsets must obey, and how it is made."""

from dataclasses import dataclass, field

from symeq.arrays import Floats
from symeq.search.scs import Plan
from symeq.search.space import Constraints

CRITERIA = ("evidence", "empirical", "rating", "aic", "bic", "adjusted_r2")
METHODS = ("auto", "scs", "add-del")
MODEL_PRIORS = ("sparse", "uniform")


@dataclass(frozen=True, eq=False)
class Rules:
    """What the user asked of the choice, by column number."""

    complexity: Floats
    """Per column. Simpler terms are likelier, and stand for their duplicates."""
    log_odds: Floats
    """The user's prior odds per column; minus infinity leaves a column out."""
    intercept: int | None = None
    constraints: Constraints = field(default_factory=Constraints)
    max_terms: int | None = None
    criterion: str = "evidence"
    model_prior: str = "sparse"
    method: str = "auto"
    known_noise: bool = False
    budget: float = Plan.budget
    patience: int = Plan.patience
    walk_steps: int = 20_000
    """Zero takes the listed models for all there are, which is enough where only the winner matters."""
    deletion: str = "both"
    """How Add/Del chooses the column to delete."""
    distinct_rows: int | None = None
    """Given where rows repeat exactly, since a copy is as easy to interpolate as its original."""

    @property
    def as_published(self) -> bool:
        return self.method == "scs" or self.criterion in ("empirical", "rating")

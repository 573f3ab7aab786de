"""Random problems with known answers, for testing recovery in your own setting."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.errors import InputError
from symeq.results.equation import Equation
from symeq.results.records import linear_combination
from symeq.terms.basis import monomials
from symeq.terms.design import Design


@dataclass(frozen=True, eq=False)
class PolynomialCase:
    """Noisy samples of a known polynomial in x0, x1, ..."""

    terms: tuple[sympy.Expr, ...]
    coefficients: Floats
    X: Floats
    y: Floats
    noise: float
    seed: int

    @property
    def expr(self) -> sympy.Expr:
        return linear_combination(self.coefficients, self.terms)

    def recovered_by(self, equation: Equation) -> bool:
        """Whether the equation has exactly the true terms."""
        return set(equation.terms) == set(self.terms)

    def __repr__(self) -> str:
        return f"PolynomialCase({self.expr.evalf(3)}, rows={len(self.y)}, noise={self.noise:g}, seed={self.seed})"


def random_polynomial(
    seed: int,
    *,
    terms: int = 3,
    rows: int = 60,
    variables: int = 3,
    degree: int = 4,
    max_power: int = 2,
    noise: float = 0.01,
) -> PolynomialCase:
    """A random polynomial without a constant, by default as in the paper's section 5.1.

    Coefficients have either sign and a size from 1 to 4. Each variable is uniform on its own random interval
    within [-10, 10], which may be narrow. `noise` is the standard deviation added to y.

    >>> random_polynomial(0, terms=2, rows=20).X.shape
    (20, 3)
    """
    generator = np.random.default_rng(seed)
    symbols = sympy.symbols(f"x:{variables}")
    pool = monomials(symbols, degree, max_power)[1:]
    if terms > len(pool):
        raise InputError(f"There are only {len(pool)} such monomials. Ask for fewer terms or a higher degree.")
    chosen = tuple(pool[at] for at in np.sort(generator.choice(len(pool), terms, replace=False)))
    coefficients = generator.choice([-1, 1], terms) * generator.uniform(1, 4, terms)
    low, high = np.sort(generator.uniform(-10, 10, (2, variables)), axis=0)
    X = generator.uniform(low, high, (rows, variables))
    y = coefficients @ Design.of(chosen, symbols)(X.T) + noise * generator.standard_normal(rows)
    return PolynomialCase(chosen, coefficients, X, y, noise, seed)


def polynomial_cases(**settings: Any) -> Any:
    """A Hypothesis strategy for `random_polynomial`. Each setting is a value or a strategy of values."""
    from hypothesis import strategies

    drawn = {
        name: value if isinstance(value, strategies.SearchStrategy) else strategies.just(value)
        for name, value in settings.items()
    }
    return strategies.builds(random_polynomial, strategies.integers(0, 2**32 - 1), **drawn)

"""Given terms under a Gaussian prior, with precisions that are given or that maximise the evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symeq.arrays import Floats, frozen
from symeq.bayes.autoregression import Autoregression, most_evident
from symeq.bayes.gaussian import Spectrum, Whitened, maximise_per_term, spread, stretch, whiten
from symeq.errors import InputError
from symeq.learn.held import HeldRows
from symeq.learn.matrices import LARGEST_MATRIX, finite_array, positive_definite
from symeq.learn.observations import Observations
from symeq.options import check_choice
from symeq.results.posterior import ParameterPosterior
from symeq.tables import Table, as_matrix
from symeq.terms.basis import Basis
from symeq.terms.design import Design
from symeq.waiting import interruptible

# One factorisation takes rows times terms times the lesser of them, and this many take a few seconds.
_MOST_WORK = 10_000_000_000
# Per-term precisions and an autoregression are estimated in turn, and settle within two or three rounds.
_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class _Estimate:
    precision: Floats
    """A, up to the factor `alpha`."""
    spectrum: Spectrum
    alpha: float
    beta: float

    @classmethod
    def of(cls, data: Whitened, prior: str | Floats, beta: float | None) -> "_Estimate":
        if isinstance(prior, str) and prior == "diagonal":
            prior, beta = maximise_per_term(data, beta)
        precision, alpha = (np.ones(()), None) if isinstance(prior, str) else (prior, 1.0)
        spectrum = data.spectrum(spread(precision))
        return cls(precision, spectrum, *spectrum.maximise(alpha, beta))

    @property
    def log_evidence(self) -> float:
        return self.spectrum.log_evidence(self.alpha, self.beta)


def _in_time(both: Floats, positions: Any, prior: str | Floats) -> tuple[_Estimate, Autoregression]:
    def estimate(prior: str | Floats, process: Autoregression) -> _Estimate:
        data = Whitened.of(process.whiten(positions, both.T).T, process.log_jacobian(positions))
        return _Estimate.of(data, prior, None)

    per_term, process = isinstance(prior, str) and prior == "diagonal", Autoregression()
    for _ in range(_ROUNDS if per_term else 1):
        held = estimate(prior, process).precision if per_term else prior
        process = most_evident(lambda trial, held=held: estimate(held, trial).log_evidence, len(both))  # type: ignore[misc]
    return estimate(prior, process), process


def _plain(precision: Floats) -> float | Floats:
    return frozen(precision) if np.ndim(precision) else float(precision)


def fit_posterior(
    X: Any,
    y: Any,
    *,
    basis: Basis | Iterable[Any] | None = None,
    names: Sequence[Any] | None = None,
    parameter_precision: Any = "scalar",
    noise_precision: Any = "scalar",
    prior_mean: Any = 0.0,
) -> ParameterPosterior:
    """The posterior and the evidence of y = K w + noise, for w ~ N(w₀, A⁻¹) and noise ~ N(0, B⁻¹).

    Every term stays, shrunk towards the prior mean. Nothing is centred or scaled.

    Args:
        X, y, names: As in `fit`.
        basis: The terms of K. By default the numeric columns themselves, without a constant.
        parameter_precision: A, as a number, a diagonal or a matrix. "scalar" estimates one α and "diagonal"
            one for each term, by maximising the evidence. With no more rows than terms, "diagonal" first switches
            off the terms that `fit` would leave out.
        noise_precision: B, as a number, a diagonal or a matrix. "scalar" estimates β. "autocorrelated" also
            estimates an autoregression, for rows that are evenly spaced in time.
        prior_mean: w₀, one for all terms or one for each.

    >>> posterior = fit_posterior({"x": [1, 2]}, [2, 4], parameter_precision=5, noise_precision=1)
    >>> posterior.coefficients.round(9), posterior.most_likely.round(9)
    (array([1.]), array([2.]))
    """
    terms = None if basis is None else Basis(basis)
    data = Observations.read(Table.read(X, names), y, None if terms is None else terms.symbols)
    design = Design.of(data.symbols if terms is None else terms, data.symbols)
    size = len(design.terms)
    if not 0 < size <= LARGEST_MATRIX or size * data.count * min(size, data.count) > _MOST_WORK:
        raise InputError(
            f"There are {size:,} terms on {data.count:,} rows. Give from 1 to {LARGEST_MATRIX:,} terms, with terms "
            f"times rows times the lesser of them at most {_MOST_WORK:.0e}."
        )
    prior, mean = parameter_precision, finite_array(prior_mean, "prior_mean")
    if isinstance(prior, str):
        check_choice("parameter_precision", prior, ("scalar", "diagonal"))
    else:
        prior = positive_definite(prior, "parameter_precision", size, "term")
    if mean.shape not in ((), (size,)):
        raise InputError(f"`prior_mean` has shape {mean.shape}. Give one value, or one for each of the {size} terms.")
    block, mean = HeldRows.of(data.rows).block, np.broadcast_to(mean, size)
    matrix = design(block.values).T
    if not (defined := np.isfinite(matrix).all(axis=0)).all():
        raise InputError(f"The term {design.terms[np.argmin(defined)]} is undefined on some rows. Drop it or them.")
    both, process, noise = np.column_stack([matrix, block.response - matrix @ mean]), Autoregression(), np.ones(())
    if not isinstance(noise_precision, str):
        noise = positive_definite(noise_precision, "noise_precision", data.rows.length, "row of the data")
        estimate = _Estimate.of(Whitened.of(*whiten(_without_blanks(noise, block.positions), both)), prior, 1.0)
    elif noise_precision == "autocorrelated":
        estimate, process = _in_time(both, block.positions, prior)
    else:
        check_choice("noise_precision", noise_precision, ("scalar", "autocorrelated"))
        estimate = _Estimate.of(Whitened.of(both, 0.0), prior, None)
    root, spectrum, scales = spread(estimate.precision), estimate.spectrum, (estimate.alpha, estimate.beta)
    return ParameterPosterior(
        response=data.response,
        symbols=data.symbols,
        columns=data.columns,
        terms=design.terms,
        coefficients=frozen(mean + stretch(root, spectrum.mean(*scales))),
        most_likely=frozen(mean + interruptible(spectrum.data.problem.solve)(range(size))[0]),
        covariance_root=frozen(stretch(root, spectrum.covariance_root(*scales))),
        log_evidence=estimate.log_evidence,
        parameter_precision=_plain(estimate.precision * estimate.alpha),
        noise_precision=_plain(noise * estimate.beta),
        autoregression=process.coefficients,
    )


@interruptible
def _without_blanks(precision: Floats, positions: Any) -> Floats:
    """The precision of the rows in use. That of a full matrix is not simply its part."""
    if precision.ndim == 0 or len(positions) == len(precision):
        return precision
    if precision.ndim == 1:
        return precision[positions]
    return np.asarray(np.linalg.inv(np.linalg.inv(precision)[np.ix_(positions, positions)]), np.float64)


def precision_from_samples(samples: Any, structure: str = "full") -> float | Floats:
    """The precision A of a sample of parameter vectors about their mean, for `fit_posterior`.

    Args:
        samples: Shape (draws, parameters), such as the coefficients of earlier experiments or of a bootstrap.
        structure: "scalar", "diagonal" or "full".

    >>> precision_from_samples([[0, 0], [1, 2], [2, 4]], "diagonal")
    array([1.  , 0.25])
    """
    check_choice("structure", structure, ("scalar", "diagonal", "full"))
    draws = as_matrix(samples, "samples")
    if len(draws) < (needed := draws.shape[1] + 1 if structure == "full" else 2):
        raise InputError(f"A {structure} precision needs at least {needed} samples, and there are {len(draws)}.")
    variances, name = draws.var(axis=0, ddof=1), "the covariance of samples"
    if structure != "full":
        pooled = variances.mean() if structure == "scalar" else variances
        return _plain(1 / positive_definite(pooled, name, len(variances), "parameter"))
    covariance = positive_definite(np.atleast_2d(np.cov(draws.T)), name, len(variances), "parameter")
    root = spread(covariance)
    return frozen(root @ root.T)

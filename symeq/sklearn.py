"""scikit-learn estimators. They store their arguments, check data as scikit-learn does, and call `fit`."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from symeq.arrays import Floats
from symeq.learn.fit import fit
from symeq.learn.repeats import repeat_rows


class _EquationEstimator(BaseEstimator):
    def _fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any, family: str) -> None:
        X, y, weights = repeat_rows(X, y, sample_weight)
        names = getattr(self, "feature_names_in_", None)
        self.equation_: Any = fit(X, y, names=names, weights=weights, family=family, **self.get_params(deep=False))

    def _inputs(self, X: Any) -> dict[str, Floats]:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float64)
        return dict(zip(self.equation_.columns, X.T, strict=True))

    def predict(self, X: Any) -> np.ndarray:
        """The response, or the likeliest label, for each row."""
        inputs = self._inputs(X)
        return self.equation_.predict(inputs)


class EquationRegressor(RegressorMixin, _EquationEstimator):
    """`symeq.fit` as a regressor. The parameters are those of `fit`.

    A basis names a frame's columns, or an array's as x0, x1, ...

    Attributes:
        equation_: The fitted `Equation`.

    >>> x = np.linspace(0, 1, 30)[:, None]
    >>> EquationRegressor().fit(x, 2 + 3 * x[:, 0] ** 2).equation_
    y = 2 + 3*x0**2
    """

    def __init__(
        self,
        basis: Iterable[Any] | None = None,
        *,
        noise: str = "auto",
        require: Iterable[Any] = (),
        signs: Mapping[Any, int] | None = None,
        exclusive: Iterable[Iterable[Any]] = (),
        prior_odds: Mapping[Any, float] | None = None,
        max_terms: int | None = None,
        criterion: str = "evidence",
        model_prior: str | None = None,
        method: str = "auto",
        deletion: str = "both",
        time_limit: float | None = None,
    ) -> None:
        self.basis = basis
        self.noise = noise
        self.require = require
        self.signs = signs
        self.exclusive = exclusive
        self.prior_odds = prior_odds
        self.max_terms = max_terms
        self.criterion = criterion
        self.model_prior = model_prior
        self.method = method
        self.deletion = deletion
        self.time_limit = time_limit

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` counts repeats: a weight of 3 is the same as giving the row three times."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        self._fit(X, y, sample_weight, "gaussian")
        return self


class EquationClassifier(ClassifierMixin, _EquationEstimator):
    """`symeq.fit` as a classifier of any number of classes. The parameters are those of `fit`.

    Attributes:
        equation_: The fitted `Classifier`.
        classes_: The labels, sorted.
    """

    def __init__(
        self,
        basis: Iterable[Any] | None = None,
        *,
        require: Iterable[Any] = (),
        signs: Mapping[Any, int] | None = None,
        exclusive: Iterable[Iterable[Any]] = (),
        prior_odds: Mapping[Any, float] | None = None,
        max_terms: int | None = None,
        model_prior: str | None = None,
        method: str = "auto",
        deletion: str = "both",
        time_limit: float | None = None,
    ) -> None:
        self.basis = basis
        self.require = require
        self.signs = signs
        self.exclusive = exclusive
        self.prior_odds = prior_odds
        self.max_terms = max_terms
        self.model_prior = model_prior
        self.method = method
        self.deletion = deletion
        self.time_limit = time_limit

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` counts repeats: a weight of 3 is the same as giving the row three times."""
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(y)
        self._fit(X, y, sample_weight, "multinomial")
        self.classes_ = self.equation_.classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes)"""
        inputs = self._inputs(X)
        return self.equation_.predict_proba(inputs)

    def decision_function(self, X: Any) -> Floats:
        """The log-odds: (rows,) for two classes, and else (rows, classes)."""
        inputs = self._inputs(X)
        return self.equation_.predict_log_odds(inputs)

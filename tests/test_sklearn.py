import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import symeq
from symeq.sklearn import EquationClassifier, EquationRegressor


@pytest.fixture(scope="module")
def frame():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.uniform(-2, 2, (120, 2)), columns=["u", "v"])
    return frame, 1 + 2 * frame.u * frame.v + 0.1 * generator.standard_normal(120)


@pytest.mark.filterwarnings("ignore::symeq.SymeqWarning")
@pytest.mark.parametrize("estimator", [EquationRegressor(), EquationClassifier()], ids=repr)
def test_check_estimator(estimator):
    check_estimator(estimator, on_skip=None)


def test_pipelines_cross_validation_and_grid_search(frame):
    X, y = frame
    assert cross_val_score(make_pipeline(StandardScaler(), EquationRegressor()), X, y, cv=3).min() > 0.99
    assert cross_val_score(EquationClassifier(), X, y > 1, cv=3, scoring="roc_auc").min() > 0.97
    grid = GridSearchCV(EquationRegressor(), {"basis": [[1, "u"], symeq.monomials(["u", "v"], 2)]}, cv=2).fit(X, y)
    assert grid.best_estimator_.equation_.terms == (1, sympy.Symbol("u") * sympy.Symbol("v"))


def test_sample_weight_counts_repeats(frame):
    (X, y), counts = frame, np.arange(120) % 3
    picks = np.arange(120).repeat(counts)
    weighted = EquationRegressor().fit(X, y, sample_weight=counts).equation_
    repeated = symeq.fit(X.iloc[picks], y.iloc[picks])
    assert weighted.covariance == pytest.approx(repeated.covariance)


def test_fractional_weights_give_weighted_least_squares(frame):
    (X, y), weights = frame, np.linspace(0.1, 2.5, 120)
    found = EquationRegressor().fit(X, y, sample_weight=weights).equation_
    assert found.coefficients[::-1] == pytest.approx(np.polyfit(X.u * X.v, y, 1, w=np.sqrt(weights)))


def test_copies_of_rows_are_not_interpolated():
    generator = np.random.default_rng(0)
    X, y = generator.standard_normal((9, 30)), generator.standard_normal(9)
    assert len(symeq.fit(X.repeat(3, axis=0), y.repeat(3), noise="constant").terms) <= 6


@pytest.mark.parametrize(("weights", "cause"), [(-1, "negative"), (1e9, "too many"), ([1, 2], "shape")])
def test_bad_weights_are_refused(frame, weights, cause):
    with pytest.raises(symeq.InputError, match=cause):
        EquationRegressor().fit(*frame, sample_weight=weights)

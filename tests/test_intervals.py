import numpy as np
import pytest
import scipy

import symeq
from symeq.results.intervals import Predictive, central_interval

x = np.linspace(1, 3, 25)
DATA, NEW = {"x": x, "z": x + 0.02 * np.cos(50 * x)}, {"x": np.array([0.0, 2.0, 9.0]), "z": np.array([1.0, 2.0, 5.0])}
NOISE = np.random.default_rng(0).normal(size=25)


@pytest.mark.parametrize("mean", [False, True])
def test_one_model_gives_the_textbook_interval(mean):
    equation = symeq.fit(DATA, 1 + 2 * x + 0.1 * NOISE, basis=[1, "x"], noise="constant")
    line = scipy.stats.linregress(x, 1 + 2 * x + 0.1 * NOISE)
    spread = np.sum((x - x.mean()) ** 2)
    leverage = 1 / len(x) + (NEW["x"] - x.mean()) ** 2 / spread
    error = line.stderr * np.sqrt(spread * (leverage + (not mean)))
    expected = scipy.stats.t.interval(0.9, len(x) - 2, line.intercept + line.slope * NEW["x"], error)
    assert np.allclose(equation.predict_interval(NEW, 0.9, mean=mean, average=False), expected)


def test_a_mixture_has_the_asked_mass_in_each_tail():
    parts = [Predictive(0.7, np.zeros(1), np.ones(1), 5), Predictive(0.3, np.full(1, 6.0), np.full(1, 0.5), 9)]
    ends = np.ravel(central_interval(parts, 0.9))
    assert 0.7 * scipy.stats.t.cdf(ends, 5) + 0.3 * scipy.stats.t.cdf(ends, 9, 6, 0.5) == pytest.approx([0.05, 0.95])


def test_averaging_counts_the_rivals():
    equation = symeq.fit(DATA, 2 * x + 0.3 * NOISE, basis=["x", "z"], noise="constant")
    each = [
        [float(rival.expr.subs({k: v[row] for k, v in NEW.items()})) for row in range(3)] for rival in equation.ranking
    ]
    expected = np.average(each, axis=0, weights=[rival.probability for rival in equation.ranking])
    assert equation.predict(NEW, average=True) == pytest.approx(expected)
    widths = [np.diff(equation.predict_interval(NEW, average=average), axis=0)[0, -1] for average in (True, False)]
    assert widths[0] > 3 * widths[1]


def test_proportional_noise_is_covered_at_both_ends():
    inputs = {"x": np.geomspace(1, 1000, 4000)}
    measured = 3 * inputs["x"] * (1 + 0.05 * np.random.default_rng(1).normal(size=4000))
    lower, upper = symeq.fit(inputs, measured).predict_interval(inputs)
    assert ((lower < measured) & (measured < upper)).reshape(4, -1).mean(axis=1) == pytest.approx([0.95] * 4, abs=0.025)


def test_error_bars_must_be_given_for_new_rows():
    equation = symeq.fit(DATA, 2 * x + 0.1 * NOISE, basis=["x"], sigma=0.1)
    with pytest.raises(symeq.InputError, match="Pass `sigma`"):
        equation.predict_interval(NEW)
    lower, upper = equation.predict_interval(NEW, sigma=[2.0, np.nan, 1.0])
    assert (upper[0], np.isnan(lower[1])) == (pytest.approx(2 * 1.959964), True)


@pytest.mark.parametrize("options", [{"level": 95}, {"level": 0}, {"sigma": 1.0}])
def test_bad_options_are_refused(options):
    with pytest.raises(symeq.InputError, match=next(iter(options))):
        symeq.fit(DATA, 2 * x + 0.1 * NOISE, basis=["x"]).predict_interval(NEW, **options)


def test_a_confidence_band_allows_for_a_term_near_the_noise():
    generator, inside = np.random.default_rng(0), []
    for _ in range(100):
        X = generator.normal(size=(40, 6))
        truth = 10 * X[:, 0] + 0.45 * X[:, 1]
        equation = symeq.fit(
            X, truth + generator.normal(size=40), basis=[f"x{at}" for at in range(6)], noise="constant"
        )
        lower, upper = equation.predict_interval(X, mean=True)
        inside.append((lower < truth) & (truth < upper))
    assert np.mean(inside) > 0.85

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy
import sympy
from sklearn.linear_model import LogisticRegression

import symeq
from symeq.bayes.logistic import PRIOR_SCALE

a, b, c = sympy.symbols("a b c")
QUADRATIC = symeq.monomials([a, b, c], degree=2)


def draw(log_odds, seed=0, rows=1500):
    """`log_odds` has one expression per class."""
    generator = np.random.default_rng(seed)
    X = dict(zip("abc", generator.standard_normal((3, rows)), strict=True))
    scores = [sympy.lambdify([a, b, c], each)(*X.values()) + generator.gumbel(size=rows) for each in log_odds]
    return X, np.argmax(scores, axis=0)


@pytest.fixture(scope="module")
def two():
    X, y = draw([0, 1 + 2 * a - 1.5 * b * c])
    return X, y, symeq.fit(X, np.array(["no", "yes"])[y], basis=QUADRATIC, family="binomial")


@pytest.fixture(scope="module")
def three():
    X, y = draw([1.5 * b**2, 0, 2 * a], seed=1)
    return X, y, symeq.fit(X, y, basis=QUADRATIC, family="multinomial")


def test_two_classes_give_the_log_odds(two):
    X, y, model = two
    assert model.terms == (1, a, b * c)
    K = np.column_stack([np.ones(len(y)), X["a"], X["b"] * X["c"]])
    plain = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-10).fit(K, y)
    chances = plain.predict_proba(K)
    assert model.coefficients == pytest.approx(plain.coef_[0], rel=0.01)
    assert model.covariance == pytest.approx(np.linalg.inv(K.T * chances.prod(axis=1) @ K), rel=0.03)
    assert model.predict_proba(X) == pytest.approx(chances, abs=0.01)
    assert list(model.predict(X)) == ["yes" if odds > 0 else "no" for odds in model.lambdify()(*X.values())]
    assert model.latex().startswith(r"\ln \frac{P(\text{yes})}{P(\text{no})} = ")
    assert "deviance" in model.summary()


def test_each_class_gets_its_own_sparse_equation(three):
    X, _, model = three
    assert model.terms == ((b**2,), (), (a,))
    scores = np.column_stack([function(*X.values()) for function in model.lambdify()])
    assert model.predict_proba(X) == pytest.approx(scipy.special.softmax(scores, axis=1))
    assert len(model.expr) == 3 and model.latex().count("&=") == 3


def test_the_laplace_evidence_agrees_with_quadrature():
    X, y = draw([0, 0.5 + a], rows=150)
    model = symeq.fit(X, y, basis=[1, a], require=[1, a], family="binomial")
    K = np.column_stack([np.ones(150), X["a"]])
    prior = scipy.stats.multivariate_t(shape=PRIOR_SCALE**2 * np.linalg.inv(K.T @ K / 150), df=1)
    grid = np.stack(np.meshgrid(*[np.linspace(-2, 4, 121)] * 2), axis=-1).reshape(-1, 2)
    joint = scipy.special.log_expit(grid @ K.T * (2 * y - 1)).sum(axis=1) + prior.logpdf(grid)
    assert model.ranking[0].log_evidence == pytest.approx(scipy.special.logsumexp(joint, b=0.05**2), abs=0.03)


def test_probabilities_agree_with_refitting_every_model():
    X, y = draw([0, 0.6 * a + 0.3 * b], rows=300)
    basis = [a, b, c, a * b, a * c]
    model = symeq.fit(X, y, basis=basis, family="binomial", model_prior="uniform")
    subsets = [[term for at, term in enumerate(basis) if code >> at & 1] for code in range(32)]
    fits = [symeq.fit(X, y, basis=basis, require=s, max_terms=len(s), family="binomial") for s in subsets]
    chances = scipy.special.softmax([each.ranking[0].log_evidence for each in fits])
    assert model.probability == pytest.approx(chances.max(), abs=0.01)
    for term in basis:
        assert model.inclusion[term] == pytest.approx(chances @ [term in s for s in subsets], abs=0.01)


@pytest.mark.parametrize("rows", [20, 500])
def test_separable_data_give_finite_coefficients(rows):
    X, _ = draw([0, 0], rows=rows)
    y = X["a"] > 0
    model = symeq.fit(X, y, basis=QUADRATIC, family="binomial")
    assert model.terms == (a,)
    assert np.isfinite([*model.coefficients, *model.standard_errors]).all()
    assert (model.predict(X) == y).all()


def test_many_rows_start_from_a_sample_that_may_lack_a_class():
    X, y = draw([2 * a, 0, b], rows=20_000)
    y[7] = 3
    model = symeq.fit(X, y, basis=[1, a, b, c], family="multinomial")
    assert model.terms == ((a,), (), (b,), (1,))
    assert model.predict_proba(X)[:, 3].sum() == pytest.approx(1, rel=0.5)


def test_pure_noise_gives_no_term():
    assert symeq.fit(*draw([0, 0]), basis=QUADRATIC, family="binomial").expr == 0


def test_units_do_not_matter(two):
    X, y, model = two
    scaled = {"a": X["a"] * 1e9, "b": X["b"] * 1e-7, "c": X["c"]}
    other = symeq.fit(scaled, y, basis=QUADRATIC, family="binomial")
    assert other.predict_proba(scaled) == pytest.approx(model.predict_proba(X))


def test_weights_count_repeats():
    X, y = draw([0, 2 * a], rows=100)
    counts = np.arange(100) % 4
    weighted = symeq.fit(X, y, basis=QUADRATIC, family="binomial", weights=counts)
    repeated = symeq.fit(
        {k: v.repeat(counts) for k, v in X.items()}, y.repeat(counts), basis=QUADRATIC, family="binomial"
    )
    assert weighted.coefficients == pytest.approx(repeated.coefficients)
    assert weighted.probability == pytest.approx(repeated.probability)


def test_constraints_hold(two):
    X, y, _ = two
    options = {"require": [c], "signs": {b * c: 1}, "max_terms": 3, "method": "add-del"}
    assert symeq.fit(X, y, basis=QUADRATIC, family="binomial", **options).terms == (1, a, c)


@pytest.mark.parametrize("library", [pd, pl])
def test_labels_in_a_frame_with_blanks(library):
    X, y = draw([0, 3 * a], rows=100)
    frame = library.DataFrame({"a": X["a"], "kind": [None, *np.array(["cat", "dog"])[y[1:]].tolist()]})
    column = frame["kind"].astype("category") if library is pd else frame["kind"].cast(pl.Categorical)
    for labels in ("kind", column):
        model = symeq.fit(frame, labels, family="binomial")
        assert (model.terms, model.equations[0].rows_left_out) == ((a,), 1)
        assert list(model.predict({"a": [-2, np.nan, 2]})) == ["cat", None, "dog"]


def test_a_column_of_numeric_labels_does_not_explain_itself():
    X, y = draw([0, 3 * a], rows=100)
    frame = pd.DataFrame({"a": X["a"], "kind": 5 * y + 2})
    assert symeq.fit(frame, frame["kind"], family="binomial").symbols == (a,)


def test_a_time_limit_still_gives_a_result(three):
    model = symeq.fit(*three[:2], family="multinomial", time_limit=1e-9)
    assert {search.stopped_by for search in model.search} == {"time limit"}


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        ([1, 1, 1, 1], {}, "one class"),
        ([0, 1, 1, 1], {"weights": [0, 1, 1, 1]}, "one class"),
        ([0, 1, 2, 1], {}, "multinomial"),
        (np.array([0, "a", 0, "a"], object), {}, "mix text and numbers"),
        ([0, 1, 0, 1], {"sigma": 1}, "no noise model"),
    ],
)
def test_bad_labels_are_refused(y, options, cause):
    with pytest.raises(symeq.InputError, match=cause):
        symeq.fit([1, 2, 3, 4], y, family="binomial", **options)

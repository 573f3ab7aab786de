from pathlib import Path

import numpy as np
import pytest
import scipy
import sympy

from symeq import InputError
from symeq.bayes.network import Layers, Net, with_ones
from symeq.learn.network import fit_network
from symeq.parallel import Runner
from symeq.results.storage import load

RANDOM = np.random.default_rng(0)
X = {name: RANDOM.normal(10, 3, 300) for name in ("u", "v", "idle")}
LABELS = np.array(["low", "middle", "high"])[np.digitize(X["u"] - X["v"] + RANDOM.normal(0, 0.5, 300), [-2, 2])]


@pytest.mark.parametrize("softmax", [False, True])
def test_gradient_and_curvature_match_differences(softmax):
    random = np.random.default_rng(1)
    inputs, weights = with_ones(random.standard_normal((15, 2))), random.standard_normal(15)
    first, second = weights[:6].reshape(2, 3), weights[6:].reshape(3, 3)
    outputs = with_ones(np.tanh(inputs @ first.T)) @ second.T
    # At a perfect fit, the Gauss-Newton Hessian is the true one.
    layers = Layers(
        inputs, scipy.special.softmax(outputs, axis=1) if softmax else outputs, softmax, 2, random.uniform(0.5, 1.5, 15)
    )
    active = np.array([0, 2, 4, 7, 8, 13])
    hessian = scipy.optimize.approx_fprime(weights, lambda at: layers.misfit(at)[1])
    np.testing.assert_allclose(layers.curvature(weights, active), hessian[np.ix_(active, active)], atol=1e-5)
    gradient = scipy.optimize.approx_fprime(weights + 0.3, lambda at: layers.misfit(at)[0])
    np.testing.assert_allclose(layers.misfit(weights + 0.3)[1], gradient, atol=1e-5)


def test_the_evidence_of_a_lone_bias_is_a_gaussian_density():
    y = np.array([0.3, 1.0, 0.8, 0.1])
    layers = Layers(with_ones(np.zeros((4, 1))), y[:, None], False, 1, np.ones(4))
    net = Net(layers, Runner(), np.array([3]), np.zeros(1), np.array([1.0, 2.0]), 5.0).descended(50)
    assert net.log_evidence == pytest.approx(scipy.stats.multivariate_normal.logpdf(y, cov=np.eye(4) / 5 + 1 / 2))


def test_pruning_leaves_the_units_and_inputs_that_matter():
    truth = 4 * np.tanh(0.5 * X["u"] - 5) - 2 * np.tanh(0.4 * X["v"] - 3)
    network = fit_network(X, truth + np.random.default_rng(2).normal(0, 0.1, 300), units=4)
    assert network.expr.free_symbols == set(sympy.symbols("u v")) and len(network.hidden_weights) == 2
    np.testing.assert_allclose(network.predict(X), truth, atol=0.1)
    np.testing.assert_allclose(network.lambdify()(*X.values()), network.predict(X), atol=1e-10)
    assert network.log_evidence == pytest.approx(max(removal.log_evidence for removal in network.pruning))


@pytest.mark.parametrize("autoencoder", [False, True])
def test_classes_go_through_a_softmax(autoencoder, tmp_path):
    network = fit_network(X, LABELS, units=3, family="multinomial", autoencoder=autoencoder)
    assert np.mean(network.predict(X) == LABELS) > 0.88 and network.size < 12
    log_odds = np.column_stack([function(*X.values()) for function in network.lambdify()])
    np.testing.assert_allclose(scipy.special.softmax(log_odds, axis=1), network.predict_proba(X), atol=1e-10)
    network.save(tmp_path / "network.json")
    assert load(tmp_path / "network.json").latex() == network.latex() and r"\tanh" in network.latex()
    assert len(network.plot_saliency().lines[0].get_xdata()) == len(network.pruning) == 23


@pytest.mark.parametrize("option", ["sigma", "weights"])
def test_precise_rows_count_for_more(option):
    errors, truth = np.where(np.arange(300) % 3, 5.0, 0.02), 4 * np.tanh(0.5 * X["u"] - 5)
    table = {"u": X["u"], "given": errors if option == "sigma" else 7 / errors**2}
    network = fit_network(table, truth + np.random.default_rng(3).normal(0, errors), units=2, **{option: "given"})
    assert network.symbols == (sympy.Symbol("u"),)
    np.testing.assert_allclose(network.predict(table), truth, atol=0.02)
    best_case = scipy.stats.norm.entropy(scale=errors).sum()
    assert network.log_evidence == pytest.approx(-best_case - 25, abs=25)


def test_wide_error_bars_leave_nothing_to_explain():
    assert not fit_network(X, np.tanh(X["u"] - 10), units=2, sigma=100).expr.free_symbols


def test_weights_on_labels_count_repeats():
    network = fit_network({"x": [0, 0, 1, 1]}, list("abab"), family="binomial", units=1, weights=[900, 100, 300, 700])
    assert network.predict_proba({"x": [0, 1]})[:, 1] == pytest.approx([0.1, 0.7], abs=0.01)


def test_time_limit_marks_the_result():
    assert not fit_network(X, X["u"] ** 2, time_limit=1e-9).complete


def test_bad_input():
    with pytest.raises(InputError, match="limit is 1,500"):
        fit_network(X, X["u"] ** 2, units=500)
    with pytest.raises(InputError, match="two classes"):
        fit_network(X, ["same"] * 300, family="binomial")
    with pytest.raises(InputError, match="multinomial"):
        fit_network(X, LABELS, family="binomial")


def test_the_stored_network_still_loads():
    predicted = load(Path(__file__).parent / "stored" / "network.json").predict({"x": [1, 2]})
    assert predicted == pytest.approx([2.013930414036519, 2.394463920763253], rel=1e-13)

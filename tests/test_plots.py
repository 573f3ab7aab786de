import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import symeq

NAME = r"cost $\a$"
x, noise = np.linspace(1, 3, 40), 0.05 * np.random.default_rng(3).normal(size=40)
DATA = {NAME: x, "z": np.cos(9 * x), "y": 2 * x**2 + noise}
CIRCLE = {"p": np.cos(3 * x) + noise / 10, "q": np.sin(3 * x) - noise[::-1] / 10}


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.add_subplot()
    figure.savefig(io.BytesIO(), format="png", dpi=20)


@pytest.fixture(scope="module")
def equation():
    return symeq.fit(DATA, "y", basis=symeq.monomials([NAME, "z"], 2), noise="constant")


@pytest.fixture(scope="module")
def system():
    return symeq.fit_ode(x, CIRCLE, basis=["p", "q"])


def test_one_variable_gives_a_curve_over_the_data(equation, ax):
    assert equation.plot_fit(DATA, ax=ax) is ax
    points, curve = ax.lines
    assert np.array_equal(points.get_xydata().T, [x, DATA["y"]])
    assert curve.get_ydata() == pytest.approx(equation.predict({NAME: curve.get_xdata()}))


def test_several_variables_give_measured_against_predicted(ax):
    measured = DATA["y"] + DATA["z"]
    equation = symeq.fit(DATA, measured, basis=symeq.monomials([NAME, "z"], 2), noise="constant")
    assert np.array_equal(
        equation.plot_fit(DATA, measured, ax=ax).lines[0].get_xydata().T, [equation.predict(DATA), measured]
    )


def test_residuals(equation, ax):
    assert equation.plot_residuals(DATA, ax=ax).lines[0].get_ydata() == pytest.approx(noise, abs=0.03)


def test_evidence_peaks_at_the_true_size(equation, ax):
    sizes, evidence = equation.plot_evidence(ax=ax).lines[0].get_data()
    assert sizes[np.argmax(evidence)] == 1


def test_ratings(equation, ax):
    assert np.array_equal(equation.plot_ratings(ax=ax).images[0].get_array()[:, 0], equation.search.ratings[1])


def test_inclusion_leads_with_the_chosen_terms(equation, system, ax):
    assert equation.plot_inclusion(ax=ax).patches[0].get_width() == equation.inclusion[equation.terms[0]]
    assert {label.get_text() for label in system.plot_inclusion(ax=ax).get_yticklabels()[:2]} == {"p′: q", "q′: p"}


def test_the_simulation_follows_the_data(system, ax):
    curve, points = system.plot_simulation(x, CIRCLE, states="q", ax=ax).lines
    assert curve.get_ydata() == pytest.approx(np.sin(3 * curve.get_xdata()), abs=0.01)
    assert np.array_equal(points.get_ydata(), CIRCLE["q"])


def test_the_phase_portrait_has_the_path_and_the_fixed_point(system, ax):
    path, fixed = system.plot_phase(["q", "p"], ax=ax).lines
    assert np.array_equal(path.get_xydata(), system.denoised[0][:, ::-1])
    assert fixed.get_xydata().tolist() == [[0, 0]]
    with pytest.raises(symeq.InputError, match="the states are"):
        system.plot_phase(["p", "r"], ax=ax)


def test_importing_symeq_loads_no_extra():
    code = "import sys, symeq; print(*{'matplotlib', 'sklearn', 'dask', 'pandas', 'polars', 'tqdm'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_a_classifier_refuses_plots_that_would_mislead(ax):
    labels = DATA["z"] + 10 * noise > 0
    classifier = symeq.fit(DATA, labels, family="binomial", basis=["z"])
    with pytest.raises(AttributeError, match="each of its `equations` does"):
        classifier.plot_fit(DATA, labels, ax=ax)
    with pytest.raises(symeq.InputError, match="class labels"):
        classifier.equations[0].plot_fit(DATA, labels, ax=ax)

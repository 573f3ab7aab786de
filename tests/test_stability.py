import numpy as np
import pytest
from matplotlib.figure import Figure

import symeq
from symeq.learn.collinearity import collinearity
from symeq.results.stability import pareto_front, plot_pareto, plot_path


@pytest.fixture(scope="module")
def table():
    a, b, c, d, e, *errors = np.random.default_rng(0).standard_normal((8, 80))
    X = {"a": a, "twin": a + 1e-3 * errors[0], "b": b, "c": c, "sum": b + c + 0.03 * errors[1], "d": d, "e": e}
    return X, 2 * a + d + 0.1 * e + 0.3 * errors[2]


@pytest.fixture(scope="module")
def equation(table):
    return symeq.fit(*table, basis=list(table[0]), method="add-del")


def named(report):
    return [set(map(str, terms)) for _, terms in report.groups]


def test_the_report_names_each_entangled_group(table):
    assert named(collinearity(table[0])) == [{"a", "twin"}, {"b", "c", "sum"}]


def test_an_equation_reports_on_its_own_terms(table, equation):
    assert "No entangled terms" in repr(collinearity(equation))
    forced = symeq.fit(*table, basis=list(table[0]), require=["a", "twin"])
    assert named(collinearity(forced)) == [{"a", "twin"}]
    assert collinearity(forced).indices[-1] == pytest.approx(forced.ranking[0].condition)


def test_exact_copies_and_zero_columns(table):
    X = table[0]
    assert named(collinearity({"a": X["a"], "copy": 2 * X["a"], "b": X["b"]})) == [{"a", "copy"}]
    assert named(collinearity({"a": X["a"], "zero": 0 * X["a"]})) == [{"zero"}]


def test_the_front_holds_exactly_the_unbeaten_models(equation):
    costs = {rival: (len(rival.terms), rival.condition, rival.rss) for rival in equation.ranking}
    beaten = {
        r for r, own in costs.items() for other in costs.values() if other != own and all(np.less_equal(other, own))
    }
    assert beaten and set(pareto_front(equation)) == set(costs) - beaten


def test_plots_show_the_front_and_the_path(equation):
    ax = plot_pareto(equation, ax=Figure().add_subplot())
    assert len(ax.collections[1].get_offsets()) == len(pareto_front(equation))
    ax = plot_path(equation, ax=Figure().add_subplot())
    assert set(map(str, equation.terms)) <= {label.get_text() for label in ax.get_yticklabels()}
    assert len(ax.child_axes[0].lines[0].get_xdata()) == len(equation.search.path)


def test_the_exact_search_has_no_path(table):
    with pytest.raises(symeq.InputError, match="add-del"):
        plot_path(symeq.fit(*table, basis=list(table[0])))

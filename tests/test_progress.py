import io
import sys

import numpy as np
import pytest

import symeq
from symeq import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def output_of(work, stream, monkeypatch, quiet_seconds=0.0):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(sys, "stderr", stream)
    work()
    return stream.getvalue()


def fit():
    X = np.random.default_rng(0).normal(size=(40, 3))
    symeq.fit(X, X[:, 0] * X[:, 1] + X[:, 2] + np.sin(99 * X[:, 0]) / 10)


def best_subsets():
    K = np.random.default_rng(0).normal(size=(40, 12))
    symeq.best_subsets(K[:, 1:], K[:, 0], max_terms=4)


@pytest.mark.parametrize("work", [fit, best_subsets])
def test_a_long_search_shows_a_bar_on_a_terminal(work, monkeypatch):
    assert "Searching" in output_of(work, Terminal(), monkeypatch)


def test_short_work_and_redirected_output_stay_silent(monkeypatch):
    assert output_of(fit, Terminal(), monkeypatch, quiet_seconds=1e9) == ""
    assert output_of(fit, io.StringIO(), monkeypatch) == ""


def test_a_notebook_shows_a_bar(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    assert "Searching" in output_of(fit, io.StringIO(), monkeypatch)


def test_only_the_outermost_bar_shows(monkeypatch):
    def work():
        with progress.progress("Steps", total=4, unit="steps"):
            progress.advance(1, "steps")
            fit()

    output = output_of(work, Terminal(), monkeypatch)
    assert "1/4" in output
    assert "Searching" not in output

"""The trade between a model's complexity, robustness and precision, and the path that Add/Del took."""

from typing import TYPE_CHECKING

import numpy as np

from symeq.errors import InputError
from symeq.results.classifier import Classifier
from symeq.results.equation import Equation
from symeq.results.plots import axes
from symeq.results.records import Rival
from symeq.results.text import plot_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TERMS_SHOWN = 25


def one_equation(result: Equation | Classifier) -> Equation:
    if isinstance(result, Classifier) and len(result.equations) == 1:
        return result.equations[0]
    if not isinstance(result, Equation):
        raise InputError(f"Expected one equation, not a {type(result).__name__}. Pick one of its `equations`.")
    return result


def pareto_front(equation: Equation | Classifier) -> tuple[Rival, ...]:
    """The ranked models that no other matches in all of size, condition number and rss and beats in one.

    They come simplest first.
    """
    ranking = one_equation(equation).ranking
    costs = np.array([(len(rival.terms), rival.condition, rival.rss) for rival in ranking])
    beaten = [((costs <= own).all(axis=1) & (costs < own).any(axis=1)).any() for own in costs]
    return tuple(ranking[at] for at in np.lexsort((costs[:, 2], costs[:, 0])) if not beaten[at])


def plot_pareto(equation: Equation | Classifier, *, ax: "Axes | None" = None) -> "Axes":
    """The ranked models by size and condition number, coloured by rss, with the Pareto front ringed."""
    ranking, front, ax = one_equation(equation).ranking, pareto_front(equation), axes(ax)

    def places(rivals: tuple[Rival, ...]) -> tuple[list[int], list[float]]:
        return [len(rival.terms) for rival in rivals], [rival.condition for rival in rivals]

    points = ax.scatter(*places(ranking), c=[rival.rss for rival in ranking], s=30)
    ax.scatter(*places(front), s=120, facecolors="none", edgecolors="0.2", label="Pareto front")
    ax.scatter(*places(ranking[:1]), s=260, marker="s", facecolors="none", edgecolors="C3", label="chosen")
    ax.figure.colorbar(points, ax=ax, label="residual sum of squares")
    ax.set(xlabel="terms", ylabel="condition number", yscale="log", xticks=sorted(set(places(ranking)[0])))
    ax.margins(0.12)
    ax.legend(frameon=False, markerscale=0.6, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def plot_path(equation: Equation | Classifier, *, ax: "Axes | None" = None) -> "Axes":
    """Which terms the model held after each Add/Del step, under a strip with its log evidence."""
    equation = one_equation(equation)
    if not (path := equation.search.path):
        raise InputError('This fit has no Add/Del path. Fit with method="add-del".')
    terms, ax = list(dict.fromkeys(step.term for step in path)), axes(ax)
    held = np.cumsum([[step.term == term for step in path] for term in terms], axis=1) % 2
    shown = sorted(np.lexsort((-held.sum(axis=1), -held[:, -1]))[:_MOST_TERMS_SHOWN])
    for line, at in enumerate(shown):
        starts, stops = np.flatnonzero(np.diff(held[at], prepend=0, append=0)).reshape(-1, 2).T
        runs = list(zip(starts + 0.5, stops - starts, strict=True))
        ax.broken_barh(runs, (line - 0.4, 0.8), color="C0" if terms[at] in equation.terms else "0.7")
    ax.set_yticks(range(len(shown)), [plot_label(terms[at], equation.symbols) for at in shown])
    height = len(shown) / 0.7
    ax.set(xlabel="step", xlim=(0.5, len(path) + 0.5), ylim=(len(shown) - 0.5, len(shown) - 0.5 - height))
    strip, evidence = ax.inset_axes((0, 0.72, 1, 0.28), sharex=ax), np.array([step.log_evidence for step in path])
    strip.plot(np.arange(1, len(path) + 1), evidence - evidence.max(), color="0.2", linewidth=1)
    strip.set_yscale("symlog", linthresh=10)
    strip.set_ylabel("log evidence\nless its highest")
    strip.tick_params(labelbottom=False)
    return ax

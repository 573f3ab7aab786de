"""Find the equation behind measured data, as a sympy expression, and say how sure it is."""

from symeq.errors import InputError, SimulationError, SymeqError, SymeqWarning
from symeq.learn.collinearity import collinearity
from symeq.learn.fit import fit
from symeq.learn.forecast import fit_forecast
from symeq.learn.ode import fit_ode
from symeq.learn.posterior import fit_posterior, precision_from_samples
from symeq.learn.subsets import best_subsets
from symeq.learn.template import fit_template
from symeq.results.classifier import Classifier
from symeq.results.equation import Equation
from symeq.results.forecast import Forecast
from symeq.results.law import Law
from symeq.results.stability import pareto_front, plot_pareto, plot_path
from symeq.results.storage import load
from symeq.results.system import ODESystem
from symeq.terms.basis import Basis, monomials
from symeq.version import __version__

__all__ = [
    "Basis",
    "Classifier",
    "Equation",
    "Forecast",
    "InputError",
    "Law",
    "ODESystem",
    "SimulationError",
    "SymeqError",
    "SymeqWarning",
    "__version__",
    "best_subsets",
    "collinearity",
    "fit",
    "fit_forecast",
    "fit_ode",
    "fit_posterior",
    "fit_template",
    "load",
    "monomials",
    "pareto_front",
    "plot_pareto",
    "plot_path",
    "precision_from_samples",
]

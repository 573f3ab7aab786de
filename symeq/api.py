"""The public names."""

from symeq.errors import InputError, SimulationError, SymeqError, SymeqWarning
from symeq.learn.collinearity import collinearity
from symeq.learn.discover import discover
from symeq.learn.fit import fit
from symeq.learn.forecast import fit_forecast
from symeq.learn.network import fit_network
from symeq.learn.ode import fit_ode
from symeq.learn.posterior import fit_posterior, precision_from_samples
from symeq.learn.structure import StructurePrior, learn_structure, link_matrix, superpositions
from symeq.learn.subsets import best_subsets
from symeq.learn.template import fit_template
from symeq.results.classifier import Classifier
from symeq.results.equation import Equation
from symeq.results.forecast import Forecast
from symeq.results.law import Law
from symeq.results.links import LinkMatrix
from symeq.results.network import Network
from symeq.results.posterior import ParameterPosterior
from symeq.results.stability import pareto_front, plot_pareto, plot_path
from symeq.results.storage import load
from symeq.results.system import ODESystem
from symeq.terms.basis import Basis, monomials
from symeq.terms.lags import lag
from symeq.terms.primitives import PRIMITIVES, Primitive
from symeq.version import __version__

__all__ = [
    "PRIMITIVES",
    "Basis",
    "Classifier",
    "Equation",
    "Forecast",
    "InputError",
    "Law",
    "LinkMatrix",
    "Network",
    "ODESystem",
    "ParameterPosterior",
    "Primitive",
    "SimulationError",
    "StructurePrior",
    "SymeqError",
    "SymeqWarning",
    "__version__",
    "best_subsets",
    "collinearity",
    "discover",
    "fit",
    "fit_forecast",
    "fit_network",
    "fit_ode",
    "fit_posterior",
    "fit_template",
    "lag",
    "learn_structure",
    "link_matrix",
    "load",
    "monomials",
    "pareto_front",
    "plot_pareto",
    "plot_path",
    "precision_from_samples",
    "superpositions",
]

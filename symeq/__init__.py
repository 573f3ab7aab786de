"""Find the equation behind measured data, as a sympy expression, and say how sure it is."""

from symeq.errors import InputError, SimulationError, SymeqError, SymeqWarning
from symeq.learn.fit import fit
from symeq.learn.ode import fit_ode
from symeq.learn.subsets import best_subsets
from symeq.results.equation import Equation
from symeq.results.storage import load
from symeq.results.system import ODESystem
from symeq.terms.basis import Basis, monomials
from symeq.version import __version__

__all__ = [
    "Basis",
    "Equation",
    "InputError",
    "ODESystem",
    "SimulationError",
    "SymeqError",
    "SymeqWarning",
    "__version__",
    "best_subsets",
    "fit",
    "fit_ode",
    "load",
    "monomials",
]

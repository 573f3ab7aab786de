"""Find the equation behind measured data, as a sympy expression, and say how sure it is."""

from symeq.errors import InputError, SymeqError, SymeqWarning
from symeq.learn.fit import fit
from symeq.learn.subsets import best_subsets
from symeq.results.equation import Equation
from symeq.terms.basis import Basis, monomials
from symeq.version import __version__

__all__ = [
    "Basis",
    "Equation",
    "InputError",
    "SymeqError",
    "SymeqWarning",
    "__version__",
    "best_subsets",
    "fit",
    "monomials",
]

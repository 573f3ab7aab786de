"""Whether a found expression has the form of a known law."""

import numpy as np
import scipy
import sympy

EXACT = 1e-8
# An expression further than this from the clean data is not near enough to a true form to be worth refitting.
NEAR = 0.02


def _as_template(expr):
    """Every float becomes a parameter of its own."""
    values = {}

    def walk(node):
        if node.is_Float:
            values[symbol := sympy.Dummy()] = float(node)
            return symbol
        return node.func(*map(walk, node.args)) if node.args else node

    return walk(expr), values


def _refit(template, start, symbols, X, y):
    """The constants refitted on clean data, if that is exact."""
    function = sympy.lambdify([list(start), symbols], template, dummify=True)
    unit, scale = np.array([value or 1.0 for value in start.values()]), np.abs(y) + 0.01 * np.abs(y).mean()

    def residuals(point):
        return np.nan_to_num((function(point * unit, X) - y) / scale, nan=1e6, posinf=1e6, neginf=-1e6).real

    point = np.ones(len(start))
    with np.errstate(all="ignore"):
        if start:
            tight = dict.fromkeys(["ftol", "xtol", "gtol"], 1e-15)
            point = scipy.optimize.least_squares(
                residuals, point, method="lm", max_nfev=80 * (len(start) + 1), **tight
            ).x
        exact = np.abs(residuals(point)).max() < EXACT
    return dict(zip(start, point * unit, strict=True)) if exact else None


def has_true_form(expr, law, spare_terms=False):
    """Refitted on clean data it is exact, and no term of any sum, nor any power, can go without spoiling that."""
    X, y = law.sample(300, seed=1)
    X = list(X.values())
    with np.errstate(all="ignore"):
        error = np.linalg.norm(sympy.lambdify(law.symbols, expr, dummify=True)(*X) - y) / np.linalg.norm(y)
    template, start = _as_template(expr)
    fitted = _refit(template, start, law.symbols, X, y) if error < NEAR else None
    if fitted is None or spare_terms:
        return fitted is not None
    for node in sympy.preorder_traversal(template):
        lesser = [node - term for term in node.args] if node.is_Add else [sympy.S.One] if node.is_Pow else []
        for smaller in (template.xreplace({node: option}) for option in lesser):
            rest = {symbol: value for symbol, value in fitted.items() if smaller.has(symbol)}
            if not smaller.has(sympy.zoo, sympy.nan) and _refit(smaller, rest, law.symbols, X, y) is not None:
                return False
    return True

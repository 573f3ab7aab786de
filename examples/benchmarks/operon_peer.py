"""Operon, a genetic program, on one thread."""

import numpy as np

SYMBOLS = "add,sub,mul,div,sqrt,square,exp,log,sin,cos,tanh,asin,constant,variable"


def operon_formula(X, y, seconds):
    """The formula that it selects from its front of error against length."""
    from pyoperon.sklearn import SymbolicRegressor

    regressor = SymbolicRegressor(
        allowed_symbols=SYMBOLS,
        objectives=["r2", "length"],
        max_length=30,
        optimizer_iterations=5,
        generations=10**6,
        max_evaluations=10**12,
        max_time=int(seconds),
        model_selection_criterion="minimum_description_length",
        uncertainty=[0.01 * float(np.sqrt(np.mean(y**2)))],
        n_threads=1,
        random_state=0,
    ).fit(np.asfortranarray(np.column_stack(list(X.values()))), y)
    return regressor.get_model_string(regressor.model_, 12, list(X)).replace("^", "**")

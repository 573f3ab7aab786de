"""Operon, a genetic program, on one thread."""

import numpy as np

SYMBOLS = "add,sub,mul,div,sqrt,square,exp,log,sin,cos,tanh,asin,constant,variable"


def operon_front(X, y, seconds):
    """The formulas of its front of error against length, the one it selects first."""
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
    trees = [regressor.model_, *(model["tree"] for model in regressor.pareto_front_)]
    return [regressor.get_model_string(tree, 12, list(X)).replace("^", "**") for tree in trees]

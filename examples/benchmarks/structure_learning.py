"""Whether a learnt structure prior shortens `discover` on held-out members of a generated family."""

import warnings

import numpy as np
import sympy
from common import print_table
from known_laws import KnownLaw
from true_form import has_true_form

from symeq.learn.discover import discover
from symeq.learn.structure import learn_structure, link_matrix

# Each member adds two or three of these, as in w1 cos(w2 x + w3) + w4 x + w5 ln(w6 x + w7) + w8.
PIECES = ["cos({fast}*x+{phase})", "0.3*x", "log({slow}*x+0.3)", "3*exp(-{slow}*x)", "2*tanh({slow}*(x-{middle}))"]
SOLVED, HELD_OUT, ROWS, BUDGET = 400, 25, 200, 1200


def member(seed):
    random = np.random.default_rng(seed)
    spans = {"fast": (1.5, 5), "phase": (0.3, 1.2), "slow": (0.6, 2), "middle": (2, 6)}
    terms = [
        f"{random.choice([-1, 1]) * random.uniform(0.5, 2)}*"
        + piece.format(**{name: random.uniform(*span) for name, span in spans.items()})
        for piece in random.choice(PIECES, random.integers(2, 4), replace=False)
    ]
    return KnownLaw(str(seed), "+".join([*terms, str(random.uniform(1, 3))]), {"x": (0, 8)})


def main():
    warnings.simplefilter("ignore")
    prior = learn_structure((*law.sample(ROWS), law.expr) for law in map(member, range(SOLVED)))
    laws, x = [member(SOLVED + at) for at in range(HELD_OUT)], sympy.Symbol("x")
    guesses = [(prior.most_probable(*law.sample(ROWS)), law.expr) for law in laws]
    right = sum(repr(link_matrix(guess, [x])) == repr(link_matrix(truth, [x])) for guess, truth in guesses)
    print(f"The most probable tree has the true links for {right} of {HELD_OUT}.\n")
    rows = []
    for name, option in [("None", None), ("Learnt", prior)]:
        found = [discover(*law.sample(ROWS), prior=option, budget=BUDGET) for law in laws]
        true = np.array([has_true_form(each.expr, law) for each, law in zip(found, laws, strict=True)])
        work = [each.search.work for each in found]
        rows.append([name, true.sum(), f"{np.median(work):.0f}", f"{np.mean(work):.0f}"])
    print_table(["Prior", f"True form, of {HELD_OUT}", "Median fits", "Mean fits"], rows)


if __name__ == "__main__":
    main()

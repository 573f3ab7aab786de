"""How often `discover` and Operon find the true form of a known law, from 1000 rows in 10 seconds."""

import argparse
import warnings

import numpy as np
from common import print_table, timed
from known_laws import feynman, parse, textbook
from operon_peer import operon_formula
from true_form import has_true_form

from symeq.learn.discover import discover

SUITES = {"feynman": feynman, "textbook": textbook}
SECONDS = 10


def run_symeq(law, X, y):
    seconds, found = timed(discover, X, y, time_limit=SECONDS)
    return has_true_form(found.expr, law), seconds


def judge_operon(law, formula):
    """By the same rule, except that the offset that Operon always adds may go; and with any spare terms allowed."""
    expr = parse(formula, law.ranges)
    lenient = has_true_form(expr, law, spare_terms=True)
    return lenient and (has_true_form(expr.as_coeff_Add()[1], law) or has_true_form(expr, law)), lenient


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--noise", type=float, nargs="+", default=[0.0, 0.01])
    parser.add_argument("--operon", action="store_true", help="run Operon in place of symeq")
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    laws = list(SUITES[options.suite]())
    for noise in options.noise:
        samples = [(law, *law.sample(1000, noise)) for law in laws]
        if options.operon:
            verdicts = [judge_operon(law, operon_formula(X, y, SECONDS)) for law, X, y in samples]
            rows.append([noise, len(laws), *np.sum(verdicts, axis=0)])
            continue
        right, seconds = zip(*(run_symeq(*sample) for sample in samples), strict=True)
        missed = ", ".join(law.name for law, found in zip(laws, right, strict=True) if not found)
        rows.append([noise, len(laws), sum(right), f"{np.median(seconds):.2f}", f"{max(seconds):.1f}", missed])
    own = ["True form", "With spare terms"] if options.operon else ["True form", "Median s", "Most s", "Missed"]
    print_table(["Noise", "Laws", *own], rows)


if __name__ == "__main__":
    main()

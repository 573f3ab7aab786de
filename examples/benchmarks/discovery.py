"""How often `discover`, with its defaults, and Operon, in 10 seconds, find the true form of a known law."""

import argparse
import time
import warnings

import numpy as np
from common import print_table
from known_laws import feynman, held_out, parse, textbook
from operon_peer import operon_formula
from true_form import has_true_form

from symeq import discover

SUITES = {"feynman": feynman, "textbook": textbook, "held-out": held_out}
SECONDS = 10
SURE = 0.9
OWN = ["True form", f"Within {SECONDS} s", "Median s", "Most s", "Sure", "Sure and wrong", "Missed"]


def run_symeq(law, X, y):
    """Whether it is right, whether it is sure and gives no warning, and the seconds of processor time."""
    start = time.process_time()
    found = discover(X, y)
    seconds = time.process_time() - start
    return has_true_form(found.expr, law), found.probability >= SURE and not found.warnings, seconds


def rate_symeq(samples):
    right, sure, seconds = map(np.array, zip(*(run_symeq(*sample) for sample in samples), strict=True))
    missed = ", ".join(law.name for (law, _, _), found in zip(samples, right, strict=True) if not found)
    times = [f"{np.median(seconds):.2f}", f"{seconds.max():.1f}"]
    return [right.sum(), right[seconds <= SECONDS].sum(), *times, sure.sum(), (sure & ~right).sum(), missed]


def judge_operon(law, formula):
    """By the same rule, except that the offset that Operon always adds may go; and with any spare terms allowed."""
    expr = parse(formula, law.ranges)
    lenient = has_true_form(expr, law, spare_terms=True)
    return lenient and (has_true_form(expr.as_coeff_Add()[1], law) or has_true_form(expr, law)), lenient


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--noise", type=float, nargs="+", default=[0.0, 0.01])
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--operon", action="store_true", help="run Operon in place of symeq")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run only every Nth law")
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    laws = list(SUITES[options.suite]())[:: options.every]
    for noise in options.noise:
        samples = [(law, *law.sample(options.rows, noise)) for law in laws]
        if options.operon:
            verdicts = [judge_operon(law, operon_formula(X, y, SECONDS)) for law, X, y in samples]
            rows.append([noise, len(laws), *np.sum(verdicts, axis=0)])
        else:
            rows.append([noise, len(laws), *rate_symeq(samples)])
    print_table(["Noise", "Laws", *(["True form", "With spare terms"] if options.operon else OWN)], rows)


if __name__ == "__main__":
    main()

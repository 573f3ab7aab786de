"""Known laws to sample data from: the Feynman formulas, and textbook laws from outside physics."""

import csv
import zlib
from dataclasses import dataclass

import numpy as np
import sympy
from common import DATA


def parse(formula, names):
    """A formula of these benchmarks, in which every listed name is a plain symbol."""
    return sympy.parse_expr(formula, {name: sympy.Symbol(name) for name in names})


@dataclass(frozen=True)
class KnownLaw:
    name: str
    formula: str
    ranges: dict

    @property
    def symbols(self):
        return [sympy.Symbol(name) for name in self.ranges]

    @property
    def expr(self):
        return parse(self.formula, self.ranges)

    def sample(self, rows, noise=0.0, seed=0):
        """Uniform inputs. The noise is Gaussian, its deviation a share of the response's root mean square."""
        random = np.random.default_rng([seed, zlib.crc32(self.name.encode())])
        X = {name: random.uniform(*span, rows) for name, span in self.ranges.items()}
        y = sympy.lambdify(self.symbols, self.expr, dummify=True)(*X.values())
        return X, y + noise * np.sqrt(np.mean(y**2)) * random.standard_normal(rows)


def feynman():
    with open(DATA / "feynman.csv", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            spans = zip(map(float, row["low"].split()), map(float, row["high"].split()), strict=True)
            yield KnownLaw(row["name"], row["formula"], dict(zip(row["variables"].split(), spans, strict=True)))

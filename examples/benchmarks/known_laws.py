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


def textbook():
    for name, formula, ranges in TEXTBOOK:
        yield KnownLaw(name, formula, ranges)


def held_out():
    for name, formula, ranges in HELD_OUT:
        yield KnownLaw(name, formula, ranges)


TEXTBOOK = [
    ("Arrhenius", "4.2e7*exp(-6200/T)", {"T": (280, 600)}),
    ("Eyring", "2.1e4*T*exp(-4300/T)", {"T": (200, 900)}),
    ("rate law", "3.3e5*exp(-4100/T)*A**2*B", {"T": (290, 450), "A": (0.1, 2), "B": (0.1, 2)}),
    ("Michaelis-Menten", "12.5*S/(3.2+S)", {"S": (0.1, 30)}),
    ("competitive inhibition", "8.4*S/(1.7*(1+I/0.6)+S)", {"S": (0.1, 20), "I": (0, 3)}),
    ("noncompetitive inhibition", "8.4*S/((1.7+S)*(1+I/0.6))", {"S": (0.1, 20), "I": (0, 3)}),
    ("Haldane", "0.9*S/(2.5+S+S**2/14)", {"S": (0.1, 60)}),
    ("Hill", "95*L**2.8/(26**2.8+L**2.8)", {"L": (1, 100)}),
    ("dose response", "12+80/(1+(c/3.5)**1.6)", {"c": (0.05, 20)}),
    ("logistic", "480/(1+35*exp(-0.62*t))", {"t": (0, 15)}),
    ("Gompertz", "64*exp(-5.5*exp(-0.4*t))", {"t": (0, 15)}),
    ("von Bertalanffy", "88*(1-exp(-0.27*(t+0.9)))", {"t": (0, 15)}),
    ("Ricker", "3.6*S*exp(-0.012*S)", {"S": (1, 400)}),
    ("logistic rate", "0.7*N*(1-N/350)", {"N": (1, 500)}),
    ("Holling III", "14*N**2/(90+N**2)", {"N": (0.5, 40)}),
    ("Kleiber", "70*M**0.75", {"M": (0.5, 500)}),
    ("Bateman", "22*(exp(-0.18*t)-exp(-1.3*t))", {"t": (0.05, 20)}),
    ("two compartments", "60*exp(-1.9*t)+18*exp(-0.16*t)", {"t": (0, 12)}),
    ("Antoine", "10**(8.07131-1730.63/(233.426+T))", {"T": (1, 100)}),
    ("van der Waals", "0.08314*T/(V-0.0427)-3.64/V**2", {"T": (310, 500), "V": (0.08, 0.8)}),
    ("virial", "0.08314*T/V*(1-0.12/V)", {"T": (250, 500), "V": (0.3, 3)}),
    ("Nernst", "0.34-4.3e-5*T*log(Q)", {"T": (273, 373), "Q": (0.001, 10)}),
    ("Henderson-Hasselbalch", "4.76+log(A/H)/log(10)", {"A": (0.01, 1), "H": (0.01, 1)}),
    ("Butler-Volmer", "0.02*(exp(23*eta)-exp(-16*eta))", {"eta": (-0.15, 0.12)}),
    ("Debye-Huckel", "-0.509*z**2*sqrt(I)/(1+1.3*sqrt(I))", {"z": (1, 3), "I": (0.001, 0.5)}),
    ("Freundlich", "5.1*c**0.42", {"c": (0.1, 50)}),
    ("BET", "3.1*45*x/((1-x)*(1+44*x))", {"x": (0.01, 0.8)}),
    ("Langmuir-Hinshelwood", "6.5*A*B/(1+1.8*A+0.7*B)**2", {"A": (0.05, 4), "B": (0.05, 4)}),
    ("second order", "c/(1+0.35*c*t)", {"c": (0.5, 4), "t": (0, 10)}),
    ("Avrami", "1-exp(-0.02*t**2.6)", {"t": (0.1, 10)}),
    ("Lennard-Jones", "4*0.24*((3.4/r)**12-(3.4/r)**6)", {"r": (3.2, 7)}),
    ("Morse", "4.7*(1-exp(-1.9*(r-0.74)))**2", {"r": (0.4, 3)}),
    ("Gaussian peak", "7.5*exp(-(x-520)**2/(2*18**2))", {"x": (440, 620)}),
    ("Lorentzian peak", "3.2/(1+((x-4.1)/0.6)**2)", {"x": (0, 10)}),
    ("Newton cooling", "21+68*exp(-0.045*t)", {"t": (0, 90)}),
    ("charging", "V*(1-exp(-t/(R*C)))", {"V": (1, 12), "t": (0.1, 8), "R": (1, 4), "C": (0.5, 2)}),
    ("damped oscillation", "2.4*exp(-0.3*t)*cos(4.2*t+0.7)", {"t": (0, 10)}),
    ("resonance", "1.5/sqrt((1-w**2/9)**2+0.02*w**2)", {"w": (0.1, 7)}),
    ("low-pass filter", "1/sqrt(1+(6.283*f*R*C)**2)", {"f": (0.05, 3), "R": (0.2, 2), "C": (0.1, 1)}),
    ("diode", "2e-3*(exp(V/0.052)-1)", {"V": (-0.2, 0.15)}),
    ("Sutherland", "1.458e-6*T**1.5/(T+110.4)", {"T": (60, 1500)}),
    ("Dittus-Boelter", "0.023*Re**0.8*Pr**0.4", {"Re": (1e4, 1e5), "Pr": (0.7, 100)}),
    ("Ranz-Marshall", "2+0.6*sqrt(Re)*Pr**(1/3)", {"Re": (1, 200), "Pr": (0.6, 10)}),
    ("Ergun", "150*u/d**2+17.5*u**2/d", {"u": (0.1, 10), "d": (0.5, 3)}),
    ("Manning", "R**(2/3)*sqrt(S)/n", {"R": (0.2, 4), "S": (1e-4, 1e-2), "n": (0.01, 0.05)}),
    ("Hall-Petch", "70+0.74/sqrt(d)", {"d": (2e-6, 2e-4)}),
    ("Herschel-Bulkley", "12+3.4*g**0.62", {"g": (0.1, 100)}),
    ("radiation", "5.67e-8*e*(T**4-U**4)", {"e": (0.1, 1), "T": (400, 900), "U": (250, 600)}),
    ("pipe conduction", "6.283*k*D/log(b/a)", {"k": (0.1, 2), "D": (5, 80), "a": (1, 2), "b": (2.5, 6)}),
    ("van Deemter", "0.8+5.5/u+0.09*u", {"u": (1, 50)}),
]

# Nothing was designed or tuned on these.
HELD_OUT = [
    ("Magnus", "6.112*exp(17.62*T/(243.12+T))", {"T": (-40, 60)}),
    ("Kozeny-Carman", "d**2*e**3/(180*(1-e)**2)", {"d": (0.1, 2), "e": (0.2, 0.7)}),
    ("Archie", "0.8*R/(f**2.15*S**2)", {"R": (0.05, 1), "f": (0.1, 0.35), "S": (0.3, 1)}),
    ("Horton", "8+55*exp(-2.2*t)", {"t": (0, 3)}),
    ("Philip", "3.4*sqrt(t)+0.7*t", {"t": (0.02, 30)}),
    ("van Genuchten", "0.06+0.37/(1+(0.03*h)**2)**0.5", {"h": (1, 400)}),
    ("wind profile", "u/0.41*log(z/0.03)", {"u": (0.1, 0.9), "z": (0.2, 50)}),
    ("rating curve", "14*(h-0.35)**1.7", {"h": (0.4, 3)}),
    ("Schiller-Naumann", "24/R*(1+0.15*R**0.687)", {"R": (5, 500)}),
    ("drag polar", "0.021+0.046*(c-0.15)**2", {"c": (-0.4, 1.5)}),
    ("isentropic", "p*(1+0.2*M**2)**(-3.5)", {"p": (1, 5), "M": (0, 2.5)}),
    ("fin efficiency", "tanh(m*L)/(m*L)", {"m": (2, 30), "L": (0.02, 0.2)}),
    ("King's law", "sqrt(1.4+0.8*U**0.45)", {"U": (0.1, 50)}),
    ("thermistor", "1e4*exp(3950*(1/T-1/298.15))", {"T": (260, 380)}),
    ("junction capacitance", "12/sqrt(1+V/0.7)", {"V": (0, 15)}),
    ("Mott hopping", "0.5*exp((9000/T)**0.25)", {"T": (4, 300)}),
    ("Debye relaxation", "5.2+73/(1+(0.052*w)**2)", {"w": (0.5, 100)}),
    ("series RLC", "sqrt(40**2+(0.2*w-9000/w)**2)", {"w": (40, 900)}),
    ("Malus", "0.3+4.6*cos(a-0.4)**2", {"a": (0, 6.28)}),
    ("beam waist", "0.4*sqrt(1+((z-12)/5)**2)", {"z": (0, 30)}),
    ("Tauc", "31*sqrt(E-1.42)/E", {"E": (1.45, 3)}),
    ("heat capacity", "0.69*T+0.048*T**3", {"T": (0.3, 8)}),
    ("Schottky anomaly", "8.314*(12/T)**2*exp(12/T)/(1+exp(12/T))**2", {"T": (1, 30)}),
    ("order parameter", "1.7*(1-T/630)**0.36", {"T": (300, 628)}),
    ("Yukawa", "-14*exp(-r/1.4)/r", {"r": (0.4, 5)}),
    ("Maxwell speeds", "2.5e-8*v**2*exp(-v**2/178000)", {"v": (0, 1400)}),
    ("Plummer", "5/(1+r**2/2.3)**2.5", {"r": (0, 5)}),
    ("Schechter", "0.016*(L/2.1)**(-1.25)*exp(-L/2.1)", {"L": (0.3, 8)}),
    ("Stern-Volmer", "(1+12*Q)*exp(2.5*Q)", {"Q": (0, 0.6)}),
    ("Margules", "exp(1.6*(1-x)**2)", {"x": (0, 1)}),
    ("relative volatility", "a*x/(1+(a-1)*x)", {"a": (1.2, 6), "x": (0, 1)}),
    ("Gordon-Taylor", "(373*w+0.45*210*(1-w))/(w+0.45*(1-w))", {"w": (0, 1)}),
    ("titration", "0.15+0.8/(1+10**(6.8-p))", {"p": (4, 10)}),
    ("stirred tank", "c/(1+4e5*exp(-4500/T)*t)", {"c": (0.5, 2), "T": (290, 380), "t": (0.5, 10)}),
    ("Droop", "1.3*(1-0.8/Q)", {"Q": (0.8, 8)}),
    ("Hassell", "9*N/(1+0.04*N)**2.4", {"N": (0, 200)}),
    ("Wood lactation", "16*t**0.25*exp(-0.004*t)", {"t": (1, 305)}),
    ("Hill muscle", "(1.3*(22-F))/(F+5.5)", {"F": (0, 22)}),
    ("infusion", "R/4.2*(1-exp(-0.17*t))", {"R": (5, 50), "t": (0.1, 24)}),
    ("Johnson-Cook", "(350+275*e**0.36)*(1+0.022*log(r))", {"e": (0.002, 0.8), "r": (1, 5000)}),
]

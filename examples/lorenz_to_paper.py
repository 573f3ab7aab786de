"""From noisy measurements to a snapped system, its fixed points, a .tex file and the README's picture.

Run it with the folder to write lorenz.tex and lorenz.png to, by default the current one.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from scipy.integrate import solve_ivp

import symeq

DOCUMENT = r"""\documentclass{article}
\usepackage{amsmath, booktabs}
\begin{document}
The measurements give
\begin{equation}
%s
\end{equation}
with the coefficients in Table~1. Within their errors, this is
\begin{equation}
%s
\end{equation}
The fixed points are:
\begin{itemize}
%s
\end{itemize}
\begin{table}[h]
\centering
%s
\caption{The fitted coefficients.}
\end{table}
\end{document}
"""


def measure():
    """The Lorenz system, with noise of 10% of each state's spread."""

    def lorenz(_, state):
        x, y, z = state
        return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]

    t = np.linspace(0, 10, 1000)
    states = solve_ivp(lorenz, (0, 10), [-8, 7, 27], t_eval=t, rtol=1e-10, atol=1e-10).y
    states += 0.1 * states.std(axis=1, keepdims=True) * np.random.default_rng(0).standard_normal(states.shape)
    return t, dict(zip("xyz", states, strict=True))


def draw(data, system):
    figure, (measured, words, learnt) = pyplot.subplots(1, 3, figsize=(10, 3.3), layout="constrained")
    measured.plot(data["x"], data["z"], ".", color="0.3", markersize=3)
    measured.set(xlabel="x", ylabel="z", title="measured, with 10% noise")
    rows = system.latex().replace("&", "").splitlines()[1:-1]
    text = "\n".join("$" + row.removesuffix(r"\\") + "$" for row in rows)
    words.text(0.5, 0.5, text, ha="center", va="center", ma="left", size=19, linespacing=1.8, math_fontfamily="cm")
    words.set_title("learnt and snapped")
    words.set_axis_off()
    system.plot_phase(["x", "z"], ax=learnt).get_legend().remove()
    learnt.set(xlim=measured.get_xlim(), ylim=measured.get_ylim(), title="denoised, with fixed points")
    return figure


def main(folder):
    t, data = measure()
    fitted = symeq.fit_ode(t, data)
    exact = fitted.snap().simplify()
    print(exact)
    items = []
    for fixed in exact.fixed_points():
        print(fixed, "with eigenvalues", fixed.eigenvalues.round(2))
        items.append(rf"\item $({', '.join(f'{value:.4g}' for value in fixed.point.values())})$: {fixed.stability}")
    parts = (fitted.latex(errors=True), exact.latex(), "\n".join(items), fitted.latex_table())
    (folder / "lorenz.tex").write_text(DOCUMENT % parts)
    draw(data, exact).savefig(folder / "lorenz.png", dpi=110)


if __name__ == "__main__":
    main(Path(*sys.argv[1:]))

"""The candidate terms for one step of the period."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.errors import InputError
from symeq.options import listing
from symeq.terms.basis import Basis, as_term, monomials
from symeq.terms.gaps import fill_gaps, is_flag
from symeq.terms.lags import Window
from symeq.terms.primitives import Primitive

Transform = Primitive | Callable[[sympy.Expr], sympy.Expr]

# Prior prices in nats. The lags that a periodic series usually follows are free.
_USUAL, _COMPOUND, _UNUSUAL = 0.0, 1.0, 2.0
# Roots are offered only for series that stay this share of their range above zero, so that they remain real.
_MARGIN = 0.15
# Fewer periods cannot tell a curve from a line, and a false curve runs away in a long forecast.
_FEWEST_FOR_CURVES = 30
# A flag must be on, and off, this many times before it may change another term's coefficient.
_FEWEST_CASES = 5
# Means span these shares of a period, or these numbers of periods.
_SPANS = (1 / 8, 1 / 4, 1 / 2, 1, 3)
# Every lag within one period is offered, thinned to about this many.
_DENSEST = 48


@dataclass
class Dictionary:
    prices: dict[sympy.Expr, float] = field(default_factory=lambda: {sympy.S.One: 0.0})
    windows: dict[sympy.Symbol, Window] = field(default_factory=dict)

    def add(self, windows: Iterable[Window], price: float = _USUAL) -> list[sympy.Symbol]:
        symbols = {window.symbol: window for window in windows}
        self.windows |= symbols
        self.offer(symbols, price)
        return list(symbols)

    def offer(self, terms: Iterable[sympy.Expr], price: float) -> None:
        for term in terms:
            self.prices.setdefault(term, price)


@dataclass(frozen=True, eq=False)
class Sources:
    """The series that terms may read."""

    own: str
    series: Mapping[str, Floats]
    calendar: frozenset[str]
    period: int
    lags: int
    """How far before a period's start they may read."""

    @property
    def outside(self) -> list[str]:
        return [name for name in self.series if name != self.own and name not in self.calendar]

    @cached_property
    def filled(self) -> dict[str, Floats]:
        return {name: fill_gaps(values, self.period) for name, values in self.series.items()}

    def times(self, step: int) -> np.ndarray:
        """Where this step falls in each period that has all its lags."""
        length = len(self.series[self.own])
        return np.arange(length - self.period, self.lags - 1, -self.period)[::-1] + step

    def readable(self, windows: Iterable[Window], step: int) -> list[Window]:
        """Those that never look ahead, fit within the lags, and take no name of the user's."""
        return [
            window
            for window in windows
            if (window.series != self.own or window.lag > step)
            and window.reach <= self.lags + step
            and window.count > 0
            and (window.count == 1 or window.stem not in self.series)
        ]


def given_terms(sources: Sources, step: int, basis: Basis) -> Dictionary:
    """The terms of the user's basis that are known at this step."""
    windows = {symbol: Window.named(symbol.name) for symbol in basis.symbols}
    known = {symbol: window for symbol, window in windows.items() if sources.readable([window], step)}
    return Dictionary({term: 0.0 for term in basis if term.free_symbols <= known.keys()}, known)


def check_basis(basis: Basis, own: str, names: Iterable[str]) -> int:
    """The longest lag of a basis that reads only these series, and never the value that it forecasts."""
    windows, names = [Window.named(symbol.name) for symbol in basis.symbols], list(names)
    if not basis:
        raise InputError("The basis is empty. Give at least one term.")
    for window in windows:
        if window.series not in names:
            raise InputError(
                f"The basis reads {window.series!r}, but the series are {listing(names)}. Use lag(name, k)."
            )
        if window.series == own and window.lag == 0:
            raise InputError(
                f"The basis holds {own!r} at time t, which is to be forecast. Use lag({own!r}, 1) or more."
            )
    return max([1, *(window.lag for window in windows)])


def polynomial(sources: Sources, degree: int) -> Basis:
    """Of all lags of the series and of the outside series."""
    windows = [
        Window(name, k)
        for name in (sources.own, *sources.outside)
        for k in range(name == sources.own, sources.lags + 1)
    ]
    return monomials([window.symbol for window in windows], degree)


def _applied(transform: Transform, symbol: sympy.Symbol) -> sympy.Expr:
    try:
        if isinstance(transform, Primitive):
            return as_term(transform.function(symbol, *transform.parameters))
        return as_term(transform(symbol))
    except TypeError as error:
        raise InputError("`primitives` must list functions of a symbol, such as sympy.log.") from error


def _curves(symbol: sympy.Symbol, values: Floats) -> list[sympy.Expr]:
    lowest, highest = np.nanmin(values), np.nanmax(values)
    roots = [sympy.sqrt(symbol), symbol * sympy.sqrt(symbol)] if lowest > _MARGIN * (highest - lowest) else []
    return [symbol**2, *roots]


def default_terms(sources: Sources, step: int, primitives: Sequence[Transform] | None) -> Dictionary:
    """Lags and their means, primitive functions of the main ones, and those times the calendar's flags."""
    own, period, latest, found = sources.own, sources.period, step + 1, Dictionary()
    cycles, spacing = sources.lags // period, -(-period // _DENSEST)
    spans = sorted({round(share * period) for share in (*_SPANS, cycles)} - {0, 1}) if period > 1 else []
    flags = [name for name in sources.series if name != own and is_flag(sources.series[name])]

    def add(windows: Iterable[Window], price: float = _USUAL) -> list[sympy.Symbol]:
        return found.add(sources.readable(windows, step), price)

    main = add(Window(own, k) for k in (latest, period, cycles * period))
    curved = dict.fromkeys(main, own)
    add(Window(own, k) for k in (latest + 1, latest + 2, *range(period, sources.lags + latest, period)))
    add(Window(own, k) for k in range(latest, sources.lags + latest, period))
    add(Window(own, latest, span) for span in spans)
    add(Window(own, k, cycles, period) for k in (latest, period) if period > 1)
    add((Window(own, k) for k in range(latest, latest + period, spacing)), _UNUSUAL)
    for name in [name for name in sources.outside if name not in flags]:
        main += add([Window(name, 0)])
        windows = [Window(name, k) for k in (0, latest, period)] + [Window(name, 0, span) for span in spans]
        windows += [Window(name, latest, period), Window(name, period, period // 4)]
        curved |= dict.fromkeys(add(windows), name)
        add((Window(name, k) for k in range(0, latest + (period if period > 1 else sources.lags), spacing)), _UNUSUAL)
    times = sources.times(step)
    for symbol, name in curved.items():
        price = _UNUSUAL if name == own else _COMPOUND
        if primitives is not None:
            found.offer((_applied(each, symbol) for each in primitives), price)
        elif len(times) >= _FEWEST_FOR_CURVES:
            found.offer(_curves(symbol, sources.series[name]), price)
    for name in [name for name in sources.series if name in flags or name in sources.calendar]:
        for k in (0,) if name in sources.calendar else (0, period, 2 * period):
            window, values = Window(name, k), sources.series[name][times - min(k, sources.lags)]
            # A flag may never change at this step, and the day's waves stand still where the period is a day.
            varies = np.ptp(np.nan_to_num(values)) > 1e-6
            symbols = add([window] if varies else [], _USUAL if name in flags else _COMPOUND)
            if name in flags and min((values == 0).sum(), (values == 1).sum()) >= _FEWEST_CASES:
                found.offer((flag * other for flag in symbols for other in main), _COMPOUND)
    return found

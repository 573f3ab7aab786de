"""How many digits a printed number gets. Rounding happens here and nowhere else."""

import math
from dataclasses import dataclass
from decimal import Context, Decimal

MOST_DIGITS = 17
# Enough that no coefficient rounds to nothing, however wide its error.
_FEWEST_DIGITS = 2
_PLAIN_DIGITS = 6
# An error below this share of the value is the arithmetic's own, and the data are exact.
_NOISELESS = 1e-12
# The Particle Data Group's rule: an error whose leading digits are below this keeps two of them.
_TWO_DIGIT_ERROR = 3.55
# Powers of ten that are written out in full.
_FIXED = range(-3, 5)


@dataclass(frozen=True)
class Rounded:
    """(mantissa ± error) × 10^exponent."""

    mantissa: str
    error: str | None = None
    exponent: int = 0


def _significant(value: float, digits: int) -> Decimal:
    return Decimal(f"{value:.{digits - 1}e}")


def _as_typed(value: float, digits: int | None) -> Decimal:
    """A number such as 1.5 or 273.15 stays whole, and one with endless digits is cut."""
    short = _significant(value, 11).normalize(Context())
    if len(short.as_tuple().digits) > (8 if digits is None else digits):
        return _significant(value, digits or _PLAIN_DIGITS)
    return short


def _last_place(error: float) -> int:
    leading, _, power = f"{error:e}".partition("e")
    return int(power) - (float(leading) < _TWO_DIGIT_ERROR)


def _written(value: Decimal, error: Decimal | None = None) -> Rounded:
    power = max(abs(value), error or Decimal()).adjusted() if value or error else 0
    power = 0 if power in _FIXED else power
    mantissa, spread = (None if each is None else f"{each.scaleb(-power, Context()):f}" for each in (value, error))
    return Rounded(str(mantissa), spread, power)


def rounded(
    value: float,
    error: float = math.nan,
    *,
    digits: int | None = None,
    show_error: bool = False,
    slack: float = math.inf,
) -> Rounded:
    """To `digits` significant digits, or else to the place that `error` supports.

    `slack` is how far the value may move alone. Correlated coefficients, each rounded by its own wide error,
    would together miss the data, so they get more digits.
    """
    if not math.isfinite(value):
        return Rounded(str(value))
    if not _NOISELESS * abs(value) < error < math.inf:
        return _written(_as_typed(value, digits))
    place = _last_place(error)
    if 0 < slack < math.inf:
        place = min(place, math.floor(math.log10(2 * slack)))
    supported = Decimal(value).adjusted() - place + 1
    number = _significant(value, digits or min(max(supported, _FEWEST_DIGITS), MOST_DIGITS))
    if digits is None and _FEWEST_DIGITS <= supported < MOST_DIGITS:
        number = Decimal(value).quantize(Decimal(f"1e{place}"), context=Context())  # 9.9996 is 10.000, not 10.00.
    if not show_error:
        return _written(number)
    spread = _significant(error, 2)
    if number.as_tuple().exponent > spread.as_tuple().exponent:  # type: ignore[operator]
        spread = Decimal(error).quantize(number, context=Context()) or _significant(error, 1)
    return _written(number, spread)

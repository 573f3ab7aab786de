"""Stand-ins for the blanks in a series' past, so that one blank does not spoil every period that reads it."""

import numpy as np

from symeq.arrays import Floats

# A blank stays if its step has been blank for longer than this many periods.
_LONGEST_GAP = 3


def is_flag(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def fill_gaps(values: Floats, period: int) -> Floats:
    """A blank takes the latest value at its step, plus what lasts of the latest change from period to period.

    Only in the first period, which has no past, does it take the next value at its step. Flags are left as they are.
    """
    blank, times = np.isnan(values), np.arange(len(values))
    if not blank.any() or is_flag(values):
        return values
    known = np.r_[np.where(blank, -1, times), np.full(-len(values) % period, -1)].reshape(-1, period)
    latest = np.maximum.accumulate(known).ravel()[: len(values)]
    first = np.argmax(known >= 0, axis=0)[times % period] * period + times % period
    source = np.where(latest >= 0, latest, first)
    filled = np.where(np.abs(times - source) <= _LONGEST_GAP * period, values[source], np.nan)
    changes = np.r_[np.full(period, np.nan), values[period:] - values[:-period]][: len(values)]
    persistence = np.nansum(changes[1:] * changes[:-1]) / (np.nansum(changes**2) or 1.0)
    changed = np.maximum.accumulate(np.where(np.isnan(changes), 0, times))
    return np.where(blank, filled + np.nan_to_num(changes[changed]) * persistence ** (times - changed), values)

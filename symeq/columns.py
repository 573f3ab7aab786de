"""One column, in any form that users pass, as a checked array."""

import decimal
import numbers
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from symeq.arrays import Floats
from symeq.errors import InputError

# Digits with any marks that spreadsheets put in or around them.
_NUMBER_AS_TEXT = re.compile(r"\s*[<>$€£]?[-+−]?(\d[\d ,.'\xa0]*|[.,]\d+)([eE][-+]?\d+)?\s*%?\s*")
_DATE_AS_TEXT = re.compile(r"\s*\d{1,4}\.\d{1,2}\.\d{1,4}\s*")
TEXT_SAMPLE = 1000


def as_array(values: Any, name: str) -> np.ndarray:
    """Any one column as a 1-D array, without copying where possible. Blanks become NaN, NaT or None."""
    import narwhals

    # Asking narwhals about each of thousands of plain columns would take longer than fitting them.
    series = None if type(values) is np.ndarray else narwhals.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, narwhals.Series):
        if series.dtype in (narwhals.Categorical, narwhals.Enum):
            return np.array([_Category(value) for value in series.to_list()], object)
        if series.dtype == narwhals.Datetime and series.dtype.time_zone:  # type: ignore[attr-defined]
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        array: np.ndarray = series.to_numpy()
        return np.where(series.is_null().to_numpy(), np.array(None), array) if array.dtype == object else array
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "biuf":
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name!r} holds rows of different lengths. Give one value per row.") from None
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name!r} must have one value per row, but its shape is {array.shape}.")
    return array


@dataclass(frozen=True)
class _Category:
    """A categorical value, which is a label even when it is a number."""

    value: Any


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value) or type(value).__name__ == "NAType"


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real | decimal.Decimal | np.bool_ | sympy.Number)


def numbers_or_none(array: np.ndarray, name: str) -> np.ndarray | None:
    """The column as numbers, or None if it holds labels such as text or dates."""
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "c" or (array.dtype == object and any(isinstance(value, complex) for value in array)):
        raise InputError(f"{name!r} holds complex values. Give its real and imaginary parts as two columns.")
    if array.dtype.kind in "mM":
        return None
    values = array.tolist()
    present = [value for value in values if not _is_blank(value)]
    if all(map(_is_number, present)):
        return np.array([np.nan if _is_blank(value) else float(value) for value in values])
    sample = [value for value in present[:: max(1, len(present) // TEXT_SAMPLE)] if str(value).strip()]
    numeric = [
        value
        for value in sample
        if _is_number(value)
        or (isinstance(value, str) and _NUMBER_AS_TEXT.fullmatch(value) and not _DATE_AS_TEXT.fullmatch(value))
    ]
    if numeric and 2 * len(numeric) >= len(sample):
        texts = [value for value in present if not _is_number(value)]
        example = next((text for text in texts if not _NUMBER_AS_TEXT.fullmatch(str(text))), texts[0])
        raise InputError(
            f"Column {name!r} holds numbers as text, such as {example!r}. Convert it to numbers when reading "
            "the file (in pandas: sep=, decimal= or na_values=), or leave it out if it is a label."
        )
    return None


def as_numbers(values: Any, name: str) -> np.ndarray:
    """One column that must be numeric, in its own dtype."""
    array = numbers_or_none(as_array(values, name), name)
    if array is None:
        raise InputError(
            f"Column {name!r} holds labels (text, dates or categories), not numbers. Convert it first; times "
            "written as text need pandas.to_datetime."
        )
    return array


def as_floats(values: np.ndarray, name: str) -> Floats:
    """A numeric column, or a slice of one, as floats in which NaN is a blank. May be the caller's own array."""
    floats = values.astype(np.float64, copy=False)
    if np.isinf(floats).any():
        raise InputError(f"Column {name!r} holds an infinity. Remove those rows, or make the cells blank (NaN).")
    return floats

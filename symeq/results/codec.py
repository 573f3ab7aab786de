"""Records of plain data as JSON values, and back. Driven by the dataclass fields and their annotations."""

import base64
import dataclasses
import json
import math
import re
import types
import typing
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import sympy

from symeq.results.kinds import KINDS
from symeq.results.records import FrozenMap
from symeq.results.trees import from_tree, to_tree

# Bools, integers, floats, dates and durations. Text arrays take their width from their longest entry.
_DTYPE = re.compile(r"bool|u?int\d+|float(16|32|64)|(datetime|timedelta)64\[\w+\]|str")
# Longer arrays of floats are written as bytes: nobody reads them, and digits are thirty times as slow.
_LONGEST_LIST = 1000


class UnknownRecord(ValueError):
    """A kind or a field that this release does not have."""


def encode(value: Any) -> Any:
    """Raises ValueError for what has no plain form."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return {"scalar": _encode_array(np.asarray(value))}
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = float(value) if isinstance(value, np.floating) else value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": repr(value)}
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, sympy.Basic):
        return {"sympy": to_tree(value)}
    if isinstance(value, np.ndarray):
        return _encode_array(value)
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if isinstance(value, Mapping):
        return {"map": [[encode(key), encode(item)] for key, item in value.items()]}
    for kind, record in KINDS.items():
        if type(value) is record:
            return {"kind": kind, "fields": {name: encode(getattr(value, name)) for name in _annotations(kind)}}
    raise ValueError(f"a {type(value).__name__} is neither plain data nor a kind of record that symeq stores")


def _encode_array(array: np.ndarray) -> Any:
    dtype = "str" if array.dtype.kind == "U" else array.dtype.name
    if not _DTYPE.fullmatch(dtype):
        raise ValueError(f"an array of {dtype} is not plain data")
    # The layout in memory decides the order of BLAS's sums, and so the last bit of a prediction.
    order: Any = "F" if np.isfortran(array) else "C"
    layout = {"dtype": dtype, "shape": list(array.shape), "order": order}
    if dtype == "float64" and array.size > _LONGEST_LIST:
        return {"base64": base64.b64encode(array.astype("<f8").tobytes(order)).decode(), **layout}
    values = array.astype(np.int64) if array.dtype.kind in "mM" else array
    return {"array": encode(values.ravel(order).tolist()), **layout}


def decode(data: Any) -> Any:
    """Raises one of Python's or sympy's own errors for data that `encode` did not make."""
    match data:
        case None | int() | float() | str():
            return data
        case list():
            return tuple(map(decode, data))
        case {"float": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"sympy": tree}:
            return _expression(json.dumps(tree))
        case {"map": list(pairs)}:
            return FrozenMap(map(decode, pairs))
        case {"scalar": {"shape": []} as array}:
            return decode(array)[()]
        case {"array": list(values), "dtype": str(dtype), "shape": list(shape), "order": "C" | "F" as order}:
            if not _DTYPE.fullmatch(dtype):
                raise ValueError(f"{dtype[:60]!r} is not a type of array")
            return _shaped(np.array(decode(values), dtype), shape, order)
        case {"base64": str(text), "dtype": "float64", "shape": list(shape), "order": "C" | "F" as order}:
            return _shaped(np.frombuffer(base64.b64decode(text, validate=True), "<f8").astype(np.float64), shape, order)
        case {"kind": str(kind), "fields": dict(fields)}:
            return _decode_record(kind, fields)
    raise ValueError(f"{str(data)[:60]} is not a value that symeq writes")


def _shaped(values: np.ndarray, shape: list[int], order: Any) -> np.ndarray:
    array = values.reshape(shape, order=order)
    array.flags.writeable = False
    return array


@lru_cache(4096)
def _expression(tree: str) -> sympy.Basic:
    """Rivals, and the steps of a forecast, repeat the same terms many times."""
    return from_tree(json.loads(tree))


def _decode_record(kind: str, fields: dict[str, Any]) -> Any:
    if kind not in KINDS:
        raise UnknownRecord(f"the kind {kind[:60]!r}")
    annotations = _annotations(kind)
    if unknown := fields.keys() - annotations.keys():
        raise UnknownRecord(f"the field {min(unknown)[:60]!r} of {kind!r}")
    values = {name: decode(data) for name, data in fields.items()}
    for name, value in values.items():
        if not _conforms(value, annotations[name]):
            raise ValueError(f"the field {name!r} of {kind!r} does not hold a {annotations[name]}")
    return KINDS[kind](**values)


@cache
def _annotations(kind: str) -> dict[str, Any]:
    hints = typing.get_type_hints(KINDS[kind])
    return {field.name: hints[field.name] for field in dataclasses.fields(KINDS[kind]) if field.init}


def _conforms(value: Any, annotation: Any) -> bool:
    if type(annotation) is type and isinstance(value, annotation):
        return True
    origin, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if hasattr(origin, "__value__"):  # An alias, as numpy's NDArray is.
        return _conforms(value, origin.__value__[parts] if parts else origin.__value__)
    if origin is Any:
        return True
    if origin in (typing.Union, types.UnionType):
        return any(_conforms(value, part) for part in parts)
    if origin is typing.Literal:
        return value in parts
    if not isinstance(value, int | float if origin is float else origin):
        return False
    if isinstance(value, np.ndarray) and parts:
        (scalar,) = typing.get_args(parts[1])
        return scalar is Any or np.issubdtype(value.dtype, scalar)
    if isinstance(value, Mapping) and parts:
        return all(_conforms(key, parts[0]) and _conforms(item, parts[1]) for key, item in value.items())
    if isinstance(value, Sequence) and parts:
        parts = parts[:1] * len(value) if origin is not tuple or parts[-1] is ... else parts
        return len(parts) == len(value) and all(map(_conforms, value, parts))
    return True

"""Eight floats handled as one value inside kernels.

The search's inner loops are a dozen elements long, too short for LLVM's loop vectoriser to pay. With rows
padded to whole lanes they need no remainder loop. LLVM maps the type onto whatever vector unit there is.
Loads and stores take a C-contiguous matrix, a row and a first column, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from symeq.arrays import Floats

LANES = 8
_BYTES = 8 * LANES
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


def padded(count: int) -> int:
    """The count rounded up to whole lanes."""
    return -(-count // LANES) * LANES


def lane_matrix(rows: int, columns: int) -> Floats:
    """Zeros with rows padded to whole lanes and aligned, so that no load straddles two cache lines."""
    width = padded(max(columns, 1))
    raw = np.zeros(rows * width + LANES)
    start = -raw.ctypes.data % _BYTES // 8
    return raw[start : start + rows * width].reshape(rows, width)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    width = builder.extract_value(matrix.shape, 1)
    offset = builder.add(builder.mul(arguments[1], width), arguments[2])
    return builder.gep(matrix.data, [offset])


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, LANES), order))


def _repeat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), scalar, _INDEX(0))
    return _shuffle(builder, first, [0] * LANES)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for shift in (4, 2, 1):
        vector = combine(vector, _shuffle(builder, vector, [lane ^ shift for lane in range(LANES)]))
    return builder.extract_element(vector, _INDEX(0))


def _intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """numba's decorator, typed as its callers see it: without the typing context."""
    return intrinsic(definition)


@_intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=8)

    return _LANES(matrix, types.intp, types.intp), generate


@_intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """matrix[row, column : column + LANES] = value"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[3], builder.bitcast(address, _VECTOR.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.none(matrix, types.intp, types.intp, _LANES), generate


@_intrinsic
def load_repeated(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column] in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, builder.load(_address(context, builder, signature, arguments)))

    return _LANES(matrix, types.intp, types.intp), generate


@_intrinsic
def repeated(_: Any, value: Any) -> Any:
    """One float in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, arguments[0])

    return _LANES(types.float64), generate


@_intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _fold(builder, arguments[0], builder.fadd)

    return types.float64(_LANES), generate


@_intrinsic
def any_nonnegative(_: Any, value: Any) -> Any:
    """Whether a lane is zero or more. NaN is not."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        signs = builder.fcmp_ordered(">=", arguments[0], ir.Constant(_VECTOR, [0.0] * LANES))
        return builder.icmp_unsigned("!=", builder.bitcast(signs, ir.IntType(LANES)), ir.IntType(LANES)(0))

    return types.boolean(_LANES), generate


@_intrinsic
def larger(_: Any, new: Any, old: Any) -> Any:
    """The larger value of each lane, and `old` where `new` is NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _LANES(_LANES, _LANES), generate


def _define_arithmetic(operation: Callable[..., Any], instruction: str) -> None:
    @_intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=("contract",))

        return _LANES(_LANES, _LANES), generate

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba wants the lambda's exact signature.
        if left == _LANES and right == _LANES:
            return lambda left, right: apply(left, right)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")

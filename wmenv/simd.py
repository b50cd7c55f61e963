"""A SIMD vector of eight float32 lanes for numba kernels, which LLVM compiles to the host's instructions.

It serves loops that LLVM does not vectorize, such as those over small patches at data-dependent positions. The
operators + - * / and `max` accept two vectors, or a vector and a scalar, and `vector[i]` reads a lane. Arrays are
C-contiguous and are addressed by a flat index, with no bounds check.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

from wmenv.jit import cached_jit

LANE_COUNT = 8
# The kernels do not allocate, so numba's runtime (_nrt), which reference-counts each use of an array, is disabled.
_JIT_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "nsz", "arcp", "reassoc"}, "_nrt": False}

jit_kernel = cached_jit(**_JIT_OPTIONS)
"""Decorator for a kernel that Python calls, and that writes to arrays that the caller allocates."""
jit_callee = register_jitable(forceinline=True, **_JIT_OPTIONS)
"""Decorator for a function that is inlined into such kernels."""

Vector = Any
_IR_VECTOR, _IR_INT32 = ir.VectorType(ir.FloatType(), LANE_COUNT), ir.IntType(32)


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("float32x8")
register_model(_VectorType)(lambda manager, vector_type: models.PrimitiveModel(manager, vector_type, _IR_VECTOR))


@intrinsic
def load_vector(typing_context: Any, array: Any, index: Any) -> Any:
    """Return the eight elements from `index` of a float32 or integer array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_get_pointer(context, builder, array, *arguments), align=1)
        if array.dtype == types.float32:
            return values
        return (builder.sitofp if array.dtype.signed else builder.uitofp)(values, _IR_VECTOR)

    return (_VECTOR(array, types.intp), generate) if array.layout == "C" else None


@intrinsic
def store_vector(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the eight elements from `index` of a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _get_pointer(context, builder, array, *arguments[:2]), align=1)

    return (types.void(array, types.intp, vector), generate) if array.layout == "C" else None


@intrinsic
def broadcast(typing_context: Any, value: Any) -> Any:
    """Return a vector with the scalar `value` in every lane."""
    return _VECTOR(value), lambda context, builder, _, arguments: _to_vector(context, builder, value, *arguments)


@intrinsic
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = arguments[0]
        for distance in (4, 2, 1):
            total = builder.fadd(total, _shuffle_lanes(builder, total, [i ^ distance for i in range(LANE_COUNT)]))
        return builder.extract_element(total, _IR_INT32(0))

    return types.float32(vector), generate


def _get_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    element = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    return builder.bitcast(element, ir.VectorType(context.get_data_type(array_type.dtype), LANE_COUNT).as_pointer())


def _shuffle_lanes(builder: Any, vector: Any, indices: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_IR_INT32, LANE_COUNT)(indices))


def _to_vector(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
    if value_type == _VECTOR:
        return value
    scalar = context.cast(builder, value, value_type, types.float32)
    return _shuffle_lanes(builder, builder.insert_element(_IR_VECTOR(None), scalar, _IR_INT32(0)), [0] * LANE_COUNT)


def _define_operator(function: Callable, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Define the binary `function` for vectors. `emit` takes the IR builder and the two operands."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (_to_vector(context, builder, *pair) for pair in zip(signature.args, arguments, strict=True))
        return emit(builder, *operands)

    type_callable(function)(lambda _: lambda a, b: _VECTOR if _VECTOR in (a, b) else None)
    for operand_types in ((_VECTOR, _VECTOR), (_VECTOR, types.Number), (types.Number, _VECTOR)):
        lower_builtin(function, *operand_types)(generate)


def _emit_arithmetic(instruction: str, builder: Any, a: Any, b: Any) -> Any:
    return getattr(builder, instruction)(a, b, flags=["contract"])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define_operator(getattr(operator, _prefix + _name), partial(_emit_arithmetic, _instruction))
_define_operator(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
type_callable(operator.getitem)(lambda _: lambda vector, index: types.float32 if vector == _VECTOR else None)
lower_builtin(operator.getitem, _VECTOR, types.Integer)(lambda _, builder, __, args: builder.extract_element(*args))

"""JIT decorators, and the vector, color and texel primitives that the kernels share.

Vectors are tuples, so that they stay in registers. A packed color is a uint32 with red in the lowest byte, so that one
operation handles several channels. An atlas is a flat array of packed colors.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numpy import int32, uint32

from wmenv.jit import cached_jit

# No kernel allocates, so numba's runtime (_nrt), which reference-counts each use of an array, is disabled.
_JIT_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "nnan", "nsz"}, "_nrt": False}

jit_kernel = cached_jit(**_JIT_OPTIONS)
"""Decorator for a compiled function that is called from Python."""
jit_inline = register_jitable(forceinline=True, **_JIT_OPTIONS)
"""Decorator for a function that is inlined into kernels."""

Vector = tuple[float, float, float]

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_PREFETCH_READ, _PREFETCH_ALL_CACHE_LEVELS, _PREFETCH_DATA_CACHE = _INT32(0), _INT32(3), _INT32(1)


@jit_inline
def to_vector(values: np.ndarray) -> Vector:
    return np.float64(values[0]), np.float64(values[1]), np.float64(values[2])


@jit_inline
def store_vector(target: np.ndarray, a: Vector) -> None:
    target[0], target[1], target[2] = a


@jit_inline
def add_scaled(a: Vector, b: Vector, factor: float) -> Vector:
    """Return a + b * factor."""
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@jit_inline
def scale_vector(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@jit_inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@jit_inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@jit_inline
def norm(a: Vector) -> float:
    return np.sqrt(dot(a, a))


@jit_inline
def transform_point(matrix: np.ndarray, point: Vector) -> Vector:
    """Apply the (3, 4) affine `matrix` to `point`."""
    return (
        dot(to_vector(matrix[0]), point) + matrix[0, 3],
        dot(to_vector(matrix[1]), point) + matrix[1, 3],
        dot(to_vector(matrix[2]), point) + matrix[2, 3],
    )


@jit_inline
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@jit_inline
def get_channel(color: uint32, index: int) -> int32:
    return int32(color >> uint32(8 * index) & uint32(255))


@jit_inline
def lerp_colors(a: uint32, b: uint32, weight: uint32) -> uint32:
    """Interpolate from `a` to `b` by `weight` / 256. Alternate channels share one multiplication (SWAR)."""
    complement = uint32(256 - weight)
    channel_mask = uint32(0xFF00FF)
    rounding_bias = uint32(0x800080)
    byte_shift = uint32(8)
    even = uint32((a & channel_mask) * complement + (b & channel_mask) * weight + rounding_bias)
    odd = uint32(
        (a >> byte_shift & channel_mask) * complement + (b >> byte_shift & channel_mask) * weight + rounding_bias
    )
    return uint32(even >> byte_shift & channel_mask | odd & uint32(0xFF00FF00))


@jit_inline
def unpack_colors(colors: np.ndarray, rgb: np.ndarray) -> None:
    """Write the packed `colors` (n,) to `rgb` (3 * n,) as uint8."""
    for i in range(len(colors)):
        color = colors[i]
        rgb[3 * i] = get_channel(color, 0)
        rgb[3 * i + 1] = get_channel(color, 1)
        rgb[3 * i + 2] = get_channel(color, 2)


@intrinsic
def load_texel_pair(_: Any, atlas: Any, index: Any) -> Any:
    """Load the texels at `index` and `index` + 1 as one uint64. Numba has no built-in for this."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_get_texel_pointer(context, builder, signature, arguments, _INT64), align=4)

    return types.uint64(atlas, types.uint64), generate_code


@intrinsic
def prefetch_texel(_: Any, atlas: Any, index: Any) -> Any:
    """Issue a non-blocking cache prefetch of the texel at `index`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        address = _get_texel_pointer(context, builder, signature, arguments, ir.IntType(8))
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], function_type)
        builder.call(function, [address, _PREFETCH_READ, _PREFETCH_ALL_CACHE_LEVELS, _PREFETCH_DATA_CACHE])

    return types.void(atlas, types.uint64), generate_code


def _get_texel_pointer(context: Any, builder: Any, signature: Any, arguments: Any, element_type: Any) -> Any:
    atlas = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(atlas.data, [arguments[1]]), element_type.as_pointer())

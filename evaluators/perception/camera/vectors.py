"""Operations on 3-vectors inside Numba kernels. Tuples stay in registers, whereas arrays are allocated."""

import numpy as np

from wmenv.jit import jit_inline

Vector = tuple[float, float, float]


@jit_inline
def rotate_to_world(rotations: np.ndarray, view: int, v: Vector) -> Vector:
    r, i = rotations, np.uint64(view)
    return (
        r[i, 0, 0] * v[0] + r[i, 0, 1] * v[1] + r[i, 0, 2] * v[2],
        r[i, 1, 0] * v[0] + r[i, 1, 1] * v[1] + r[i, 1, 2] * v[2],
        r[i, 2, 0] * v[0] + r[i, 2, 1] * v[1] + r[i, 2, 2] * v[2],
    )


@jit_inline
def rotate_to_camera(rotations: np.ndarray, view: int, v: Vector) -> Vector:
    r, i = rotations, np.uint64(view)
    return (
        r[i, 0, 0] * v[0] + r[i, 1, 0] * v[1] + r[i, 2, 0] * v[2],
        r[i, 0, 1] * v[0] + r[i, 1, 1] * v[1] + r[i, 2, 1] * v[2],
        r[i, 0, 2] * v[0] + r[i, 1, 2] * v[1] + r[i, 2, 2] * v[2],
    )


@jit_inline
def compute_baseline(centers: np.ndarray, anchor: int, view: int) -> Vector:
    c = centers
    return c[anchor, 0] - c[view, 0], c[anchor, 1] - c[view, 1], c[anchor, 2] - c[view, 2]


@jit_inline
def add_scaled(a: Vector, scale: float, b: Vector) -> Vector:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@jit_inline
def cross_product(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@jit_inline
def dot_product(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]

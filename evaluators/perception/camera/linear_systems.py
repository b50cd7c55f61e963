"""The solution of a small symmetric system inside a Numba kernel. Numba's own solver takes seconds to compile."""

import numpy as np

from wmenv.jit import jit_inline


@jit_inline
def solve_symmetric(system: np.ndarray) -> None:
    """Solve in place by Gauss-Jordan elimination, without pivoting.

    The first `len(system)` columns are a positive definite matrix. Each later column is replaced by its solution.
    """
    size, width = system.shape
    for i in range(size):
        reciprocal = 1 / system[i, i]
        for k in range(width):
            system[i, k] *= reciprocal
        for j in range(size):
            factor = system[j, i] if j != i else 0.0
            for k in range(width):
                system[j, k] -= factor * system[i, k]

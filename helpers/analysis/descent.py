"""Sliding many states at once down the speed q = |F(h) - h|^2 / 2, by the Levenberg-Marquardt method."""

import numpy as np

from helpers.analysis.systems import System
from helpers.networks.cells import Array

MAX_STEPS = 120
BLOCK = 1 << 20  # Jacobian entries held at once, which is what bounds the memory


def _half_square(rows: Array) -> Array:
    return np.nan_to_num(0.5 * np.einsum("ij,ij->i", rows, rows), nan=np.inf, posinf=np.inf)


def speed(system: System, states: Array) -> Array:
    """q at each state."""
    blocks = np.array_split(states, 1 + len(states) // 4096)
    return np.concatenate([_half_square(system.step(block) - block) for block in blocks])


def descend(system: System, starts: Array, reach: float = 1.0) -> tuple[Array, Array, Array]:
    """Where each start ends, q there, and whether it had stopped moving. No first step exceeds `reach` / 2."""
    count = min(len(starts), 1 + starts.size * starts.shape[1] // BLOCK)
    ends, q, stopped = zip(*(_descend(system, block, reach) for block in np.array_split(starts, count)))
    return np.concatenate(ends), np.concatenate(q), np.concatenate(stopped)


def _descend(system: System, starts: Array, reach: float) -> tuple[Array, Array, Array]:
    h = starts.copy()
    residual = system.step(h) - h
    q, caution = _half_square(residual), np.full(len(h), 2 / reach**2)
    moving = np.isfinite(q) & (q > 0)
    for _ in range(MAX_STEPS):
        rows = np.flatnonzero(moving)
        if not len(rows):
            break
        a = np.nan_to_num(system.jacobian(h[rows]), copy=False, posinf=0, neginf=0).clip(-1e100, 1e100)
        np.einsum("nii->ni", a)[...] -= 1
        transposed = a.transpose(0, 2, 1)
        normal = transposed @ a
        diagonal = np.einsum("nii->ni", normal)
        # Damping in proportion to q vanishes at a root, which leaves Newton's quadratic convergence.
        diagonal += (caution[rows] * q[rows] + 1e-15 * diagonal.sum(1) + 1e-300)[:, None]
        trial = h[rows] - np.linalg.solve(normal, transposed @ residual[rows, :, None])[..., 0]
        new_residual = system.step(trial) - trial
        new_q, old_q = _half_square(new_residual), q[rows]
        better = new_q < old_q
        h[rows[better]], residual[rows[better]], q[rows[better]] = (
            trial[better],
            new_residual[better],
            new_q[better],
        )
        caution[rows] *= np.where(new_q < 0.9 * old_q, 0.3, np.where(better, 0.6, 6))
        rounding = system.precision**2 * (1 + 2 * _half_square(h[rows]))
        flat = (np.abs(new_q - old_q) <= 1e-7 * old_q) & (~better | (caution[rows] * reach**2 > 2))
        moving[rows] = ~((q[rows] <= rounding) | flat | (~better & (old_q <= 1e4 * rounding)))
    return h, q, ~moving

"""One step of a vanilla, GRU or LSTM cell, and its Jacobians, in float64 NumPy.

Weights are laid out as Keras lays them out. An LSTM's state is h and c side by side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from helpers.errors import InputError

Array = np.ndarray
GATES = {"vanilla": 1, "gru": 3, "lstm": 4}
CELL_NAMES = {"vanilla": "Vanilla", "gru": "GRU", "lstm": "LSTM"}


class Activation(NamedTuple):
    """An elementwise function, and its slope given its input and its output."""

    value: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array]


TANH = Activation(np.tanh, lambda a, y: 1 - y * y)
SIGMOID = Activation(lambda a: 0.5 + 0.5 * np.tanh(0.5 * a), lambda a, y: y * (1 - y))


def check_kind(kind: str) -> str:
    """Return `kind` if it names a cell."""
    if not isinstance(kind, str) or kind not in GATES:
        raise InputError(f"cell must be 'vanilla', 'gru' or 'lstm', not {kind!r}.")
    return kind


@dataclass(frozen=True, eq=False, repr=False)
class Cell:
    """The update F of h_t = F(h_{t-1}, x_t).

    Attributes:
        kind: "vanilla", "gru" or "lstm".
        kernel: Input weights, (embed_dim, gates * hidden_dim).
        recurrent: State weights, (hidden_dim, gates * hidden_dim).
        bias: One row, or two for a GRU that applies its reset gate after the matrix product.
    """

    kind: str
    kernel: Array
    recurrent: Array
    bias: Array
    activation: Activation = TANH
    gate: Activation = SIGMOID

    @property
    def hidden_dim(self) -> int:
        """The number of units."""
        return len(self.recurrent)

    @property
    def width(self) -> int:
        """The length of the whole state."""
        return self.hidden_dim * (2 if self.kind == "lstm" else 1)

    def step(self, states: Array, inputs: Array | None = None) -> Array:
        """The next states (n, width), given inputs (n, embed_dim), one input for all, or none (zero)."""
        return self._advance(states, inputs)[0]

    def gates(self, states: Array, inputs: Array | None = None) -> dict[str, Array]:
        """Each gate's values (n, hidden_dim) during that step."""
        return self._advance(states, inputs)[1]

    def jacobian(self, states: Array, inputs: Array | None = None) -> Array:
        """dF/dh at each state, (n, width, width)."""
        return self._advance(states, inputs)[2](True)

    def input_jacobian(self, states: Array, inputs: Array | None = None) -> Array:
        """dF/dx at each state, (n, width, embed_dim)."""
        return self._advance(states, inputs)[2](False)

    def _advance(self, states: Array, inputs: Array | None) -> "_Step":
        drive = np.atleast_2d(self.bias)[0].astype(np.float64)
        if inputs is not None:
            drive = drive + np.asarray(inputs, np.float64) @ self.kernel
        return _STEPS[self.kind](self, np.asarray(states, np.float64), drive)


# The next state, the gates, and a function that gives the Jacobian by the state (True) or the input (False).
_Step = tuple[Array, dict[str, Array], Callable[[bool], Array]]


def _blocks(array: Array, count: int) -> list[Array]:
    size = array.shape[-1] // count
    return [array[..., k * size : (k + 1) * size] for k in range(count)]


def _chain(*terms: tuple[Array, Array]) -> Array:
    """The sum of diag(slope) @ weights.T over (slope, weights) terms, for each row of the slopes."""
    slopes, weights = np.stack([s.T for s, _ in terms], -1), np.stack([w.T for _, w in terms], 1)
    return np.ascontiguousarray((slopes @ weights).transpose(1, 0, 2))


def _vanilla(cell: Cell, h: Array, drive: Array) -> _Step:
    a = drive + h @ cell.recurrent
    new = cell.activation.value(a)

    def jacobian(by_state: bool) -> Array:
        return cell.activation.slope(a, new)[:, :, None] * (cell.recurrent if by_state else cell.kernel).T

    return new, {}, jacobian


def _gru(cell: Cell, h: Array, drive: Array) -> _Step:
    reset_after = cell.bias.ndim == 2
    u_z, u_r, u_c = _blocks(cell.recurrent, 3)
    x_z, x_r, x_c = _blocks(drive, 3)
    h_z, h_r, h_c = _blocks(h @ cell.recurrent + (cell.bias[1] if reset_after else 0), 3)
    a_z, a_r = x_z + h_z, x_r + h_r
    z, r = cell.gate.value(a_z), cell.gate.value(a_r)
    a_c = x_c + (r * h_c if reset_after else (r * h) @ u_c)
    candidate = cell.activation.value(a_c)

    def jacobian(by_state: bool) -> Array:
        w_z, w_r, w_c = (u_z, u_r, u_c) if by_state else _blocks(cell.kernel, 3)
        d_z, d_r = (h - candidate) * cell.gate.slope(a_z, z), cell.gate.slope(a_r, r)
        d_c = (1 - z) * cell.activation.slope(a_c, candidate)
        if reset_after:
            total = _chain((d_z, w_z), (d_c * h_c * d_r, w_r), (d_c * r if by_state else d_c, w_c))
        else:
            direct = w_c.T * r[:, None, :] if by_state else w_c.T
            total = _chain((d_z, w_z)) + d_c[:, :, None] * (direct + u_c.T @ _chain((h * d_r, w_r)))
        if by_state:
            np.einsum("nii->ni", total)[...] += z
        return total

    return z * h + (1 - z) * candidate, {"update": z, "reset": r}, jacobian


def _lstm(cell: Cell, state: Array, drive: Array) -> _Step:
    h, c = _blocks(state, 2)
    a_i, a_f, a_g, a_o = _blocks(drive + h @ cell.recurrent, 4)
    i, f, g, o = cell.gate.value(a_i), cell.gate.value(a_f), cell.activation.value(a_g), cell.gate.value(a_o)
    new_c = f * c + i * g
    squashed = cell.activation.value(new_c)

    def jacobian(by_state: bool) -> Array:
        w_i, w_f, w_g, w_o = _blocks(cell.recurrent if by_state else cell.kernel, 4)
        slope, through_c = cell.gate.slope, o * cell.activation.slope(new_c, squashed)
        d_c = _chain(
            (g * slope(a_i, i), w_i), (c * slope(a_f, f), w_f), (i * cell.activation.slope(a_g, g), w_g)
        )
        d_h = _chain((squashed * slope(a_o, o), w_o)) + through_c[:, :, None] * d_c
        if not by_state:
            return np.concatenate([d_h, d_c], 1)
        eye = np.eye(cell.hidden_dim)
        return np.block([[d_h, (through_c * f)[:, :, None] * eye], [d_c, f[:, :, None] * eye]])

    return np.hstack([o * squashed, new_c]), {"input": i, "forget": f, "output": o}, jacobian


_STEPS = {"vanilla": _vanilla, "gru": _gru, "lstm": _lstm}

"""Embedding, recurrent cell and readout: the network that both studies train."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from helpers.errors import InputError
from helpers.networks import backend
from helpers.networks.cells import GATES, Array, Cell, check_kind

WEIGHT_NAMES = ("embedding", "kernel", "recurrent", "bias", "readout_kernel", "readout_bias")
KERAS_LAYERS = {"vanilla": "SimpleRNN", "gru": "GRU", "lstm": "LSTM"}


def _shapes(
    kind: str, vocab_size: int, embed_dim: int, hidden_dim: int, outputs: int
) -> list[tuple[int, ...]]:
    columns = GATES[check_kind(kind)] * hidden_dim
    bias = (2, columns) if kind == "gru" else (columns,)
    return [
        (vocab_size, embed_dim),
        (embed_dim, columns),
        (hidden_dim, columns),
        bias,
        (hidden_dim, outputs),
        (outputs,),
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Token ids in, outputs out.

    Attributes:
        embedding: One input vector a token, (vocab_size, embed_dim).
        cell: The recurrent update.
        readout: One row an output, (outputs, hidden_dim).
        readout_bias: (outputs,).
    """

    embedding: Array
    cell: Cell
    readout: Array
    readout_bias: Array

    @classmethod
    def from_weights(cls, kind: str, weights: Sequence[Array]) -> "Network":
        """Build a network from six arrays, in the order of Keras's `get_weights`."""
        embedding, kernel, recurrent, bias, readout, readout_bias = arrays = [np.array(w) for w in weights]
        expected = _shapes(kind, len(embedding), len(kernel), len(recurrent), len(readout_bias))
        if [w.shape for w in arrays] != expected or not all(np.isfinite(w).all() for w in arrays):
            raise InputError(
                f"These are not the finite weights of a {kind} network: expected shapes {expected}."
            )
        return cls(embedding, Cell(kind, kernel, recurrent, bias), readout.T, readout_bias)

    @classmethod
    def untrained(
        cls,
        kind: str,
        vocab_size: int,
        embed_dim: int,
        hidden_dim: int,
        outputs: int,
        rng: np.random.Generator,
    ) -> "Network":
        """Draw weights from the distributions that Keras uses by default."""
        shapes = _shapes(kind, vocab_size, embed_dim, hidden_dim, outputs)

        def glorot(shape: tuple[int, ...]) -> Array:
            return rng.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))

        q, r = np.linalg.qr(rng.normal(size=shapes[2][::-1]))
        bias = np.zeros(shapes[3])
        if kind == "lstm":
            bias[hidden_dim : 2 * hidden_dim] = 1  # the forget gate starts open
        embedding, orthogonal = rng.uniform(-0.05, 0.05, shapes[0]), (q * np.sign(np.diag(r))).T
        weights = [embedding, glorot(shapes[1]), orthogonal, bias, glorot(shapes[4]), np.zeros(outputs)]
        return cls.from_weights(kind, [w.astype(np.float32) for w in weights])

    @property
    def weights(self) -> list[Array]:
        """The six arrays, in the order of Keras's `get_weights`."""
        cell = self.cell
        return [self.embedding, cell.kernel, cell.recurrent, cell.bias, self.readout.T, self.readout_bias]

    def _run(self, sequences: Sequence[Array], state: Array) -> Iterator[tuple[Array, Array]]:
        """Advance `state` in place. After each token, yield the rows that read one and their flat positions."""
        lengths = np.array([len(ids) for ids in sequences], int)
        tokens = np.concatenate([np.zeros(0, int), *sequences]).astype(int)
        first, rows = np.cumsum(lengths) - lengths, np.arange(len(lengths))
        for t in range(lengths.max(initial=0)):
            rows = rows[lengths[rows] > t]
            for part in np.array_split(rows, 1 + len(rows) // 4096):  # small blocks stay in the CPU's cache
                state[part] = self.cell.step(state[part], self.embedding[tokens[first[part] + t]])
            yield rows, first[rows] + t

    def states(self, sequences: Sequence[Array], full: bool = False) -> list[Array]:
        """h_1 to h_T for each sequence of token ids. With `full`, an LSTM's c stands beside its h."""
        ends = np.cumsum([len(ids) for ids in sequences], dtype=int)
        width = self.cell.width if full else self.cell.hidden_dim
        visited = np.empty((ends[-1] if len(ends) else 0, width))
        state = np.zeros((len(sequences), self.cell.width))
        for rows, positions in self._run(sequences, state):
            visited[positions] = state[rows, :width]
        return np.split(visited, ends)[:-1]

    def final_states(
        self, sequences: Sequence[Array], start: Array | None = None, full: bool = False
    ) -> Array:
        """The state after each sequence, from zero or from the whole states `start`."""
        state = np.zeros((len(sequences), self.cell.width)) if start is None else np.array(start, np.float64)
        for _ in self._run(sequences, state):
            pass
        return state if full else state[:, : self.cell.hidden_dim]

    def read(self, states: Array) -> Array:
        """The outputs W h + b of `states`, which may be whole states."""
        return states[..., : self.cell.hidden_dim] @ self.readout.T + self.readout_bias

    def to_keras(self) -> Any:
        """The same network as a Keras model, in which token 0 is padding."""
        keras = backend.keras()
        model = keras.Sequential(
            [
                keras.Input((None,), dtype="int32"),
                keras.layers.Embedding(*self.embedding.shape, mask_zero=True),
                getattr(keras.layers, KERAS_LAYERS[self.cell.kind])(self.cell.hidden_dim),
                keras.layers.Dense(len(self.readout)),
            ]
        )
        model.set_weights(self.weights)
        return model

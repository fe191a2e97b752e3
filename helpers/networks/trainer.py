"""The trainer of both studies: shuffled batches, Adam, and early stopping around the compiled epoch."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from helpers.errors import InputError, TrainingError, whole_number
from helpers.networks import backend
from helpers.networks.cells import GATES, Array
from helpers.networks.network import Network
from helpers.networks.program import BETA_1, BETA_2, Batches, epoch_program

# Raise this whenever the same settings would give other weights: caches and shipped results depend on it.
TRAINER_VERSION = 1

# Networks are padded with zero units up to one of these sizes, so that one compiled program serves many.
# A unit whose weights are all zero gets a zero gradient, so it stays zero and changes nothing.
BUCKETS = (16, 32)

Progress = Callable[[dict[str, float]], None]


class Examples(NamedTuple):
    """Sequences of token ids, with a class number or a value each, and optionally a weight in the loss."""

    sequences: Sequence[Array]
    targets: Array
    weights: Array | None = None


@dataclass(frozen=True)
class Recipe:
    """How to train. The defaults are those of the intent paper's section 3."""

    max_epochs: int = 100
    patience: int | None = 2
    learning_rate: float = 5e-4
    batch_size: int = 32
    decay_to: float = 1.0  # the rate falls along a cosine to this fraction of itself
    clip: float | None = None
    output_scale: float | None = None  # if set, regress on targets with the output times this

    def __post_init__(self) -> None:
        whole_number("max_epochs", self.max_epochs, 0)
        whole_number("batch_size", self.batch_size, 1, 65536)
        if self.patience is not None:
            whole_number("patience", self.patience, 0)
        if not (isinstance(self.learning_rate, Real) and 0 < self.learning_rate < np.inf):
            raise InputError(f"learning_rate must be a positive number, not {self.learning_rate!r}.")


def _power_of_two(number: int, least: int) -> int:
    return max(least, 1 << (int(number) - 1).bit_length())


def _grow(array: Array, shape: Sequence[int]) -> Array:
    """`array` cut, or padded with zeros, to `shape`."""
    result = np.zeros(shape, array.dtype)
    common = tuple(slice(min(a, b)) for a, b in zip(array.shape, shape))
    result[common] = array[common]
    return result


def _resize(
    kind: str, weights: Sequence[Array], vocab_size: int, embed_dim: int, hidden_dim: int
) -> list[Array]:
    def by_gate(array: Array, rows: tuple[int, ...]) -> Array:
        gates = array.reshape(*array.shape[:-1], GATES[kind], -1)
        return _grow(gates, (*rows, GATES[kind], hidden_dim)).reshape(*rows, -1)

    embedding, kernel, recurrent, bias, readout, readout_bias = (np.asarray(w, np.float32) for w in weights)
    return [
        _grow(embedding, (vocab_size, embed_dim)),
        by_gate(kernel, (embed_dim,)),
        by_gate(recurrent, (hidden_dim,)),
        by_gate(bias, bias.shape[:-1]),
        _grow(readout, (hidden_dim, len(readout_bias))),
        readout_bias,
    ]


class _Schedule:
    """Lays out each epoch: the training rows in a given order, then the validation rows by length."""

    def __init__(self, train: Examples, validation: Examples, recipe: Recipe) -> None:
        self.recipe = recipe
        sequences = [*train.sequences, *validation.sequences, np.zeros(0, np.int32)]  # the last is the filler
        self.length = np.array([len(ids) for ids in sequences], np.int32)
        self.first = (np.cumsum(self.length) - self.length).astype(np.int32)
        self.tokens = np.concatenate([*sequences, [0]]).astype(np.int32)
        self.longest = _power_of_two(self.length.max(), 64)
        kind = np.int32 if recipe.output_scale is None else np.float32
        self.target = np.concatenate([train.targets, validation.targets, [0]]).astype(kind)
        weights = [np.ones(len(e.targets)) if e.weights is None else e.weights for e in (train, validation)]
        self.weight = np.concatenate([*weights, [0]])
        self.held_out = self._rows(
            len(train.targets) + np.argsort(self.length[len(train.targets) : -1], kind="stable")
        )
        self.n_batches = -(-len(train.targets) // recipe.batch_size)
        most_steps = np.sort(self.length)[-self.n_batches :].sum() + self.length[self.held_out].max(1).sum()
        self.step_room = _power_of_two(most_steps, 1 << 14)

    def _rows(self, order: Array) -> Array:
        size = self.recipe.batch_size
        return np.append(order, np.full(-len(order) % size, -1)).reshape(-1, size)

    def epoch(self, number: int, order: Array) -> tuple[Batches, Array]:
        """The batches of epoch `number`, counted from 0, and how many real rows each holds."""
        recipe, rows = self.recipe, np.vstack([self._rows(order), self.held_out])
        sizes = (rows >= 0).sum(1)
        step = number * self.n_batches + np.arange(self.n_batches)
        cosine = 0.5 + 0.5 * np.cos(np.pi * step / (max(1, recipe.max_epochs) * self.n_batches))
        rate = recipe.learning_rate * (recipe.decay_to + (1 - recipe.decay_to) * cosine)
        rate *= np.sqrt(1 - BETA_2 ** (step + 1)) / (1 - BETA_1 ** (step + 1))
        share = (self.weight[rows] / sizes[:, None]).astype(np.float32)
        steps = self.length[rows].max(1)
        first = (np.cumsum(steps) - steps).astype(np.int32)
        time = np.arange(steps.sum(), dtype=np.int32) - np.repeat(first, steps)
        # Past its end a row reads the next sentence's tokens, which the program masks.
        tokens = self.tokens.take(np.repeat(self.first[rows], steps, axis=0) + time[:, None], mode="clip")
        tokens = _grow(tokens, (self.step_room, recipe.batch_size))
        columns = first, self.length[rows], self.target[rows], share, rate.astype(np.float32)
        room = _power_of_two(len(rows), 512)
        first, length, target, share, rate = (_grow(c, (room, *c.shape[1:])) for c in columns)
        return Batches(tokens, first, length, target, share, rate, np.array(len(rows), np.int32)), sizes


def _run(program: Callable[..., Any], *arguments: Any) -> Any:
    # Thousands of tiny dependent steps gain nothing on a GPU, and its scatter is not repeatable.
    with backend.tensorflow().device("CPU"):
        return program(*arguments)


_compiled: set[Any] = set()


@contextmanager
def _compiling_meanwhile(
    program: Callable[..., Any], own: list[Array], weights: list[Array] | None, batches: Batches
) -> Iterator[None]:
    """While `own` trains, compile `program` for `weights` on another core, ready for a slider's next size."""
    own_key, key = ((program, *map(np.shape, (*w, *batches))) for w in (own, weights or own))
    _compiled.add(own_key)
    if key in _compiled:
        yield
        return
    _compiled.add(key)
    idle = batches._replace(count=np.array(0, np.int32))
    thread = threading.Thread(target=_run, args=(program, weights, weights, weights, idle))
    thread.start()
    try:
        yield
    finally:
        thread.join()


def fit(
    network: Network,
    train: Examples,
    validation: Examples,
    recipe: Recipe,
    rng: np.random.Generator,
    progress: Progress | None = None,
    buckets: bool = True,
) -> tuple[Network, pd.DataFrame]:
    """Train a copy of `network`, and return it with one row of history an epoch.

    With `recipe.patience` set, the weights returned are those of the epoch with the lowest validation loss.
    `buckets=False` compiles for this exact size, which pays when many seeds of one size follow.
    """
    columns = ["loss", "val_loss"] + (["val_accuracy"] if recipe.output_scale is None else [])
    history: list[dict[str, float]] = []

    def result(network: Network) -> tuple[Network, pd.DataFrame]:
        epochs = pd.RangeIndex(1, len(history) + 1, name="epoch")
        return network, pd.DataFrame(history, index=epochs, columns=columns, dtype=float)

    if recipe.max_epochs == 0:
        return result(network)
    kind = network.cell.kind
    vocab_size, embed_dim = network.embedding.shape
    hidden_dim = network.cell.hidden_dim
    embed_room, hidden_room = (
        next((b for b in BUCKETS if buckets and size <= b), size) for size in (embed_dim, hidden_dim)
    )
    vocab_room = _power_of_two(vocab_size, 1) if buckets else vocab_size
    weights = best = _resize(kind, network.weights, vocab_room, embed_room, hidden_room)
    m = v = [np.zeros_like(w) for w in weights]
    other = None
    if buckets and hidden_room in BUCKETS and not os.environ.get("RNNBOOK_BATCH"):
        other = _resize(kind, m, vocab_room, embed_room, sum(BUCKETS) - hidden_room)

    schedule = _Schedule(train, validation, recipe)
    program = epoch_program(kind, schedule.longest, recipe.output_scale, recipe.clip)
    n_train, cut, lowest, waited = len(train.targets), schedule.n_batches, np.inf, 0
    with _compiling_meanwhile(program, weights, other, schedule.epoch(0, np.arange(n_train))[0]):
        for number in range(recipe.max_epochs):
            batches, sizes = schedule.epoch(number, rng.permutation(n_train))
            weights, m, v, losses, hits = _run(program, weights, m, v, batches)
            totals, held = losses.numpy()[: len(sizes)] * sizes, sizes[cut:].sum()
            scores = totals[:cut].sum() / n_train, totals[cut:].sum() / held, hits.numpy()[cut:].sum() / held
            if not np.isfinite(scores).all():
                raise TrainingError(
                    f"The loss became NaN or infinite in epoch {number + 1}. "
                    f"Lower learning_rate (it is {recipe.learning_rate:g})."
                )
            history.append(dict(zip(columns, map(float, scores))))
            if progress:
                progress({"epoch": number + 1, **history[-1]})
            waited += 1
            if recipe.patience is None or scores[1] < lowest:
                best, lowest, waited = weights, scores[1], 0
            elif waited >= recipe.patience:
                break
    return result(Network.from_weights(kind, _resize(kind, best, vocab_size, embed_dim, hidden_dim)))

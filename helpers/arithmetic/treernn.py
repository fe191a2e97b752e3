"""The TreeRNN, p = tanh(W_L x_L + W_M x_M + W_R x_R + b), trained for many restarts at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from helpers.arithmetic import task
from helpers.arithmetic.language import LARGEST, WORDS, Tree, parse
from helpers.errors import InputError, TrainingError, whole_number
from helpers.networks import backend
from helpers.networks.cells import Array
from helpers.networks.program import BETA_1, BETA_2, EPSILON
from helpers.networks.trainer import Progress

TREE_WORDS = WORDS[:-2]  # the tree itself stands in for the brackets
NUMBERS = np.arange(-LARGEST, LARGEST + 1)
OUTPUT_SCALE = 30.0
# For each objective: the batch size, the learning rate, and the range of the first weights.
RECIPES = {"regression": (100, 0.03, 1.0), "comparison": (24, 0.1, 0.1)}


@lru_cache(maxsize=16)
def schedule(texts: tuple[str, ...]) -> tuple[Array, Array, Array]:
    """Lay trees out so that all can be composed in step, whatever their shapes.

    Each tree has a row of slots: its leaves, then its operations from the bottom up. Returns the word in
    each leaf slot (n, size); each operation's left slot, operator word and right slot (n, size - 1, 3);
    and the slot of each root (n,).
    """
    size = max(text.count("(") for text in texts) + 1
    leaves, steps = np.zeros((len(texts), size), np.int32), np.zeros((len(texts), size - 1, 3), np.int32)

    def place(tree: Tree, row: int, used: list[int]) -> int:
        if isinstance(tree, int):
            leaves[row, used[0]] = TREE_WORDS.index(str(tree))
            used[0] += 1
            return used[0] - 1
        step = place(tree.left, row, used), TREE_WORDS.index(tree.operator), place(tree.right, row, used)
        steps[row, used[1]] = step
        used[1] += 1
        return size + used[1] - 1

    roots = [place(parse(text), row, [0, 0]) for row, text in enumerate(texts)]
    return leaves, steps, np.array(roots, np.int32)


@dataclass(frozen=True, eq=False, repr=False)
class TreeRNN:
    """One trained restart.

    Attributes:
        embedding: One vector for each of `TREE_WORDS`.
        matrices: W_L, W_M and W_R, (3, width, width).
        bias: b.
        head: From a root to its value, or from two roots side by side to the logits of <, = and >.
        head_bias: The head's bias.
    """

    embedding: Array
    matrices: Array
    bias: Array
    head: Array
    head_bias: Array

    def embed(self, word: str | int) -> Array:
        """The vector of a number or an operator."""
        return self.embedding[TREE_WORDS.index(str(word))]

    def project(self, left: Array, operator: Array, right: Array) -> list[Array]:
        """W_L x_L, W_M x_M and W_R x_R."""
        return [x @ matrix.T.astype(np.float64) for x, matrix in zip((left, operator, right), self.matrices)]

    def compose(self, left: Array, operator: Array, right: Array) -> Array:
        """Project, sum and squash."""
        return np.tanh(sum(self.project(left, operator, right)) + self.bias)

    def roots(self, texts: Sequence[str]) -> Array:
        """The vector at the top of each sentence's tree."""
        leaves, steps, root = schedule(tuple(texts))
        rows, slots = np.arange(len(root)), self.embedding[leaves].astype(np.float64)
        for left, operator, right in steps.transpose(1, 2, 0):
            parent = self.compose(slots[rows, left], self.embedding[operator], slots[rows, right])
            slots = np.concatenate([slots, parent[:, None]], 1)
        return slots[rows, root]

    def read(self, vectors: Array) -> Array:
        """The head's outputs."""
        return vectors @ self.head.T + self.head_bias

    def score(self, texts: Sequence[str]) -> float:
        """Mean squared error, or for a comparing head its accuracy on random pairs of these sentences."""
        roots, values = self.roots(texts), task.values(texts)
        if len(self.head) == 1:
            return float(np.mean((self.read(roots)[:, 0] - values) ** 2))
        other = np.random.default_rng(0).permutation(len(roots))
        said = self.read(np.hstack([roots, roots[other]])).argmax(1)
        return float(np.mean(said == np.sign(values - values[other]) + 1))


def batched_roots(weights: Sequence[Any], leaves: Any, steps: Any, root: Any) -> Any:
    """Root vectors (trees, width, restarts) in TensorFlow. Every weight has restarts as its last axis."""
    tf = backend.tensorflow()
    embedding, matrices, bias = weights[:3]

    def pick(table: Any, which: Any) -> Any:
        return tf.reduce_sum(tf.one_hot(which, table.shape[1])[:, :, None, None] * table, 1)

    slots, operators = tf.gather(embedding, leaves), tf.gather(embedding, steps[:, :, 1])
    for k in range(steps.shape[1]):
        children = tf.stack([pick(slots, steps[:, k, 0]), operators[:, k], pick(slots, steps[:, k, 2])], 1)
        parent = tf.tanh(tf.reduce_sum(matrices * children[:, :, None], [1, 3]) + bias)
        slots = tf.concat([slots, parent[:, None]], 1)
    return pick(slots, root)


@cache
def _epoch_program(comparison: bool) -> Callable[..., Any]:
    tf = backend.tensorflow()

    def loss(weights: list[Any], leaves: Any, steps: Any, root: Any, value: Any) -> Any:
        x = batched_roots(weights, leaves, steps, root)
        if comparison:
            x, (first, second) = tf.concat(tf.split(x, 2), 1), tf.split(value, 2)
        outputs = tf.reduce_sum(weights[3] * x[:, None], 2) + weights[4]
        if not comparison:
            return tf.reduce_mean((OUTPUT_SCALE * outputs[:, 0] - value[:, None]) ** 2, 0)
        truth = tf.one_hot(tf.cast(tf.sign(first - second), tf.int32) + 1, 3)[:, :, None]
        return -tf.reduce_mean(tf.reduce_sum(truth * tf.nn.log_softmax(outputs, 1), 1), 0)

    def epoch(weights: Any, m: Any, v: Any, data: Any, rates: Any) -> Any:
        def batch(i: Any, weights: Any, m: Any, v: Any, total: Any) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(weights)
                losses = loss(weights, *(tf.gather(column, i) for column in data))
            grads = tape.gradient(losses, weights)  # restarts share no weight, so their losses simply add
            if comparison:  # Adagrad
                m, v = [tf.convert_to_tensor(g) for g in grads], [b + tf.square(g) for b, g in zip(v, grads)]
            else:  # Adam
                m = [BETA_1 * a + (1 - BETA_1) * tf.convert_to_tensor(g) for a, g in zip(m, grads)]
                v = [BETA_2 * b + (1 - BETA_2) * tf.square(g) for b, g in zip(v, grads)]
            weights = [w - tf.gather(rates, i) * a / (tf.sqrt(b) + EPSILON) for w, a, b in zip(weights, m, v)]
            return i + 1, weights, m, v, total + losses / rates.shape[0]

        return tf.while_loop(
            lambda i, *_: i < rates.shape[0], batch, (0, weights, m, v, tf.zeros_like(weights[4][0]))
        )[1:]

    return tf.function(epoch, jit_compile=True, autograph=False)


def train_trees(
    objective: str = "regression",
    restarts: int = 16,
    hidden_dim: int = 2,
    seed: int = 0,
    max_epochs: int = 40,
    progress: Progress | None = None,
) -> list[TreeRNN]:
    """Train `restarts` TreeRNNs side by side, on shared batches.

    Args:
        objective: "comparison" is the study's: say which of two sentences is larger, trained by Adagrad.
            "regression" gives the value itself, and is trained by Adam with a cosine decay.
        restarts: Some first weights lead nowhere, so several are tried.
        hidden_dim: The length of every vector.
        seed: Sets the first weights, the sentences and their order.
        max_epochs: Passes over the 15,000 training sentences.
        progress: Called after each epoch.
    """
    if objective not in RECIPES:
        raise InputError(f"objective must be 'regression' or 'comparison', not {objective!r}.")
    comparison, (size, rate, spread) = objective == "comparison", RECIPES[objective]
    n, rng = whole_number("hidden_dim", hidden_dim), np.random.default_rng(whole_number("seed", seed, 0))
    head = (3, 2 * n) if comparison else (1, n)
    plan = [((len(TREE_WORDS), n), 0.1), ((3, n, n), spread), ((n,), spread), (head, spread), (head[:1], 0)]
    whole_number("restarts", restarts)
    weights = [rng.uniform(-bound, bound, (*shape, restarts)).astype(np.float32) for shape, bound in plan]
    m = v = [np.zeros_like(w) for w in weights]
    texts = task.training_set(seed)
    columns, count = [*schedule(tuple(texts)), task.values(texts).astype(np.float32)], len(texts) // size
    for number in range(whole_number("max_epochs", max_epochs, 0)):
        rows = np.hstack([rng.permutation(len(texts)).reshape(count, size) for _ in range(1 + comparison)])
        step, rates = number * count + np.arange(1, count + 1), np.full(count, rate)
        if not comparison:
            rates *= (0.505 + 0.495 * np.cos(np.pi * step / (max_epochs * count))) * np.sqrt(1 - BETA_2**step)
            rates /= 1 - BETA_1**step
        with backend.tensorflow().device("CPU"):
            data = [column[rows] for column in columns]
            weights, m, v, losses = _epoch_program(comparison)(weights, m, v, data, rates.astype(np.float32))
        if not np.isfinite(losses).all():
            raise TrainingError(f"The TreeRNN's loss became NaN in epoch {number + 1}. Try another seed.")
        if progress:
            progress({"epoch": number + 1, "loss": float(np.min(losses))})
    scale = [1, 1, 1, *[1 if comparison else OUTPUT_SCALE] * 2]
    return [TreeRNN(*(s * np.asarray(w)[..., k] for s, w in zip(scale, weights))) for k in range(restarts)]

"""One epoch of Adam, validation pass included, as a single XLA program.

Why it is fast: nothing returns to Python between batches; each batch stops at its own longest sentence;
all gates come from one matrix product; and the backward pass is a second explicit loop over two buffers
that are allocated once an epoch. Arrays are (features, batch), so that each gate is a contiguous block.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from helpers.networks import backend

Tensor = Any
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7  # Keras's defaults


class Batches(NamedTuple):
    """An epoch's work. Arrays have spare rows, so that data of similar size reuse a compiled program."""

    tokens: Tensor  # (steps, batch_size): one row a time step, one batch after another
    first: Tensor  # (batches,): the row of `tokens` at which each batch begins
    length: Tensor  # (batches, batch_size)
    target: Tensor
    share: Tensor  # each row's weight in its batch's loss, and 0 for a filler row
    rate: Tensor  # (batches,): Adam's bias-corrected step size, and 0 for a validation batch
    count: Tensor  # how many of the batches are real


def _fuse(tf: Any, kind: str, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> list[Tensor]:
    """One matrix and one bias that map [x, h] to everything that the gates need."""
    if kind != "gru":
        return [tf.concat([kernel, recurrent], 0), bias]
    # The reset gate scales only the state's share of the candidate, so the two shares stay apart.
    n = recurrent.shape[0]

    def input_side(w: Tensor) -> Tensor:
        return tf.concat([w, tf.zeros_like(w[..., :n])], -1)

    def state_side(w: Tensor) -> Tensor:
        return tf.concat([w[..., : 2 * n], tf.zeros_like(w[..., :n]), w[..., 2 * n :]], -1)

    return [
        tf.concat([input_side(kernel), state_side(recurrent)], 0),
        input_side(bias[0]) + state_side(bias[1]),
    ]


def _gates(tf: Any, kind: str, a: Tensor, state: Tensor) -> Tensor:
    def sigmoid(x: Tensor) -> Tensor:
        return 0.5 + 0.5 * tf.tanh(0.5 * x)

    if kind == "vanilla":
        return tf.tanh(a)
    if kind == "gru":
        z, r, from_input, from_state = tf.split(a, 4)
        candidate = tf.tanh(from_input + sigmoid(r) * from_state)
        return candidate + sigmoid(z) * (state - candidate)
    i, f, g, o = tf.split(a, 4)
    c = sigmoid(f) * tf.split(state, 2)[1] + sigmoid(i) * tf.tanh(g)
    return tf.concat([sigmoid(o) * tf.tanh(c), c], 0)


@cache
def epoch_program(
    kind: str, longest: int, output_scale: float | None, clip: float | None
) -> Callable[..., Any]:
    """Compile `(weights, m, v, batches) -> (weights, m, v, each batch's loss, each batch's hits)`.

    Args:
        kind: The cell.
        longest: No sequence is longer than this.
        output_scale: None for cross-entropy; otherwise squared error, of the output times this.
        clip: The largest global norm of a gradient, or None.
    """
    tf = backend.tensorflow()

    def store(buffer: Tensor, t: Tensor, value: Tensor) -> Tensor:
        from tensorflow.compiler.tf2xla.python.xla import dynamic_update_slice

        return dynamic_update_slice(buffer, value[None], tf.stack([t] + [0] * len(value.shape)))

    def score(outputs: Tensor, target: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
        if output_scale is not None:
            return tf.reduce_sum(share * (output_scale * outputs[:, 0] - target) ** 2), tf.constant(0.0)
        chosen = tf.reduce_sum(tf.one_hot(target, outputs.shape[1]) * tf.nn.log_softmax(outputs), 1)
        hit = (tf.argmax(outputs, 1, tf.int32) == target) & (share > 0)
        return -tf.reduce_sum(share * chosen), tf.reduce_sum(tf.cast(hit, tf.float32))

    def gradients(weights: list[Tensor], data: Batches, i: Tensor, buffers: list[Tensor]) -> Any:
        embedding, *cell, readout, readout_bias = weights
        m, n = embedding.shape[1], readout.shape[0]
        first, length = data.first[i], data.length[i]
        steps = tf.reduce_max(length)
        with tf.GradientTape() as fusing:
            fusing.watch(cell)
            matrix, bias = fused = _fuse(tf, kind, *cell)
        transposed = tf.transpose(matrix)

        def token(t: Tensor) -> Tensor:
            # Not tokens[first + t]: XLA would take `first` for a constant, and compile again every epoch.
            return tf.gather(data.tokens, first + t)

        def advance(t: Tensor, a: Tensor, state: Tensor) -> Tensor:
            return tf.where((t < length)[None], _gates(tf, kind, a, state), state)

        def forward(t: Tensor, state: Tensor, seen: Tensor, drives: Tensor) -> Any:
            both = tf.concat([tf.transpose(tf.gather(embedding, token(t))), state], 0)
            a = transposed @ both[: m + n] + bias[:, None]
            return t + 1, advance(t, a, state), store(seen, t, both), store(drives, t, a)

        start = tf.zeros_like(buffers[0][0, m:])
        _, last, seen, drives = tf.while_loop(lambda t, *_: t < steps, forward, (0, start, *buffers))
        with tf.GradientTape() as tape:
            tape.watch([last, readout, readout_bias])
            outputs = tf.matmul(last[:n], readout, transpose_a=True) + readout_bias
            loss, hits = score(outputs, data.target[i], data.share[i])
        d_last, *d_readout = tape.gradient(loss, [last, readout, readout_bias])

        def backward(
            t: Tensor, d_state: Tensor, d_embedding: Tensor, d_matrix: Tensor, d_bias: Tensor
        ) -> Any:
            both, a = seen[t], drives[t]
            state = both[m:]
            with tf.GradientTape() as tape:
                tape.watch([a, state])
                new = advance(t, a, state)
            d_a, d_state = tape.gradient(new, [a, state], d_state)
            d_both = matrix @ d_a
            return (
                t - 1,
                d_state + tf.pad(d_both[m:], [[0, state.shape[0] - n], [0, 0]]),
                tf.tensor_scatter_nd_add(d_embedding, token(t)[:, None], tf.transpose(d_both[:m])),
                d_matrix + tf.matmul(both[: m + n], d_a, transpose_b=True),
                d_bias + d_a,
            )

        zeros = [tf.zeros_like(x) for x in (embedding, matrix, drives[0])]
        top = tf.where(data.rate[i] > 0, steps - 1, -1)
        *_, d_embedding, d_matrix, d_bias = tf.while_loop(
            lambda t, *_: t >= 0, backward, (top, d_last, *zeros)
        )
        d_cell = fusing.gradient(fused, cell, [d_matrix, tf.reduce_sum(d_bias, 1)])
        return [d_embedding, *d_cell, *d_readout], loss, hits, [seen, drives]

    def epoch(weights: list[Tensor], m: list[Tensor], v: list[Tensor], data: Batches) -> Any:
        def batch(i: Tensor, weights: Any, m: Any, v: Any, losses: Tensor, hits: Tensor, buffers: Any) -> Any:
            grads, loss, hit, buffers = gradients(weights, data, i, buffers)
            if clip is not None:
                grads, _ = tf.clip_by_global_norm(grads, clip)
            rate = data.rate[i]
            learn = tf.sign(rate)
            m = [old + learn * (1 - BETA_1) * (g - old) for old, g in zip(m, grads)]
            v = [old + learn * (1 - BETA_2) * (g * g - old) for old, g in zip(v, grads)]
            weights = [w - rate * a / (tf.sqrt(b) + EPSILON) for w, a, b in zip(weights, m, v)]
            return i + 1, weights, m, v, store(losses, i, loss), store(hits, i, hit), buffers

        n, size = weights[2].shape[0], data.length.shape[1]
        rows = weights[0].shape[1] + n * (2 if kind == "lstm" else 1), n * (1 if kind == "vanilla" else 4)
        buffers = [tf.zeros((longest, count, size)) for count in rows]
        blank = tf.zeros_like(data.rate)
        carried = 0, weights, m, v, blank, blank, buffers
        return tf.while_loop(lambda i, *_: i < data.count, batch, carried)[1:6]

    return tf.function(epoch, jit_compile=True, autograph=False)

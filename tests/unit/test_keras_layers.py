"""The NumPy cells against Keras's, and reading users' Keras models."""

import numpy as np
import pytest
from support import randomise

import helpers
from helpers.networks.from_keras import cell_from_keras

LAYERS = [
    ("SimpleRNN", {}),
    ("SimpleRNN", {"activation": "softsign", "use_bias": False}),
    ("GRU", {}),
    ("GRU", {"use_bias": False}),
    ("GRU", {"reset_after": False}),
    (
        "GRU",
        {
            "reset_after": False,
            "use_bias": False,
            "activation": "elu",
            "recurrent_activation": "hard_sigmoid",
        },
    ),
    ("LSTM", {}),
    ("LSTM", {"activation": "relu", "use_bias": False}),
]


@pytest.mark.parametrize(("name", "options"), LAYERS)
def test_step_jacobians_and_fixed_points(keras, name, options):
    layer = getattr(keras.layers, name)(4, return_state=True, **options)
    layer.build((None, None, 3))
    cell, rng = cell_from_keras(randomise(layer)), np.random.default_rng(0)
    h, x = rng.uniform(-1, 1, (6, cell.width)), rng.normal(size=3)

    def by_keras(states):
        start = np.split(states.astype("float32"), cell.width // 4, 1)
        tensor = keras.ops.convert_to_tensor
        inputs = tensor(np.tile(x, (len(states), 1, 1)), "float32")
        return np.hstack(layer(inputs, initial_state=[tensor(part) for part in start])[1:])

    np.testing.assert_allclose(cell.step(h, x), by_keras(h), atol=1e-5)
    by_h = [cell.step(h + d, x) - cell.step(h - d, x) for d in 1e-6 * np.eye(cell.width)]
    by_x = [cell.step(h, x + d) - cell.step(h, x - d) for d in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(cell.jacobian(h, x), np.stack(by_h, -1) / 2e-6, atol=1e-7)
    np.testing.assert_allclose(cell.input_jacobian(h, x), np.stack(by_x, -1) / 2e-6, atol=1e-7)

    found = helpers.find_fixed_points(layer, h, inputs=x)
    assert len(found) > 0 and found.speed.max() < 1e-20
    np.testing.assert_allclose(by_keras(found.points), found.points, atol=1e-4, rtol=1e-4)
    np.testing.assert_allclose(found.input_jacobians, cell.input_jacobian(found.points, x))


IDS = np.array([[3, 1, 4, 0, 0], [0, 0, 2, 7, 1], [5, 0, 9, 2, 6]])


def stacked(keras, *middle, mask=True, last=None):
    layers = keras.layers
    parts = [keras.Input((None,), dtype="int32"), layers.Embedding(10, 3, mask_zero=mask), *middle]
    return randomise(keras.Sequential([*parts, *(last or [layers.Dense(2)])]))


@pytest.mark.parametrize("mask", [True, False])
@pytest.mark.parametrize("name", ["SimpleRNN", "GRU", "LSTM"])
def test_a_trace_matches_the_model(keras, name, mask):
    model = stacked(keras, getattr(keras.layers, name)(4), keras.layers.Dropout(0.5), mask=mask)
    traced = helpers.trace_keras(model, IDS)
    assert [len(s) for s in traced.states] == ([3, 3, 4] if mask else [5, 5, 5])
    ends = np.array([s[-1] for s in traced.states])
    np.testing.assert_allclose(ends @ traced.readout.T + traced.readout_bias, model(IDS), atol=1e-5)


def test_a_final_softmax_is_allowed(keras):
    for last in (
        [keras.layers.Dense(2, "softmax", use_bias=False)],
        [keras.layers.Dense(2), keras.layers.Softmax()],
    ):
        model = stacked(keras, keras.layers.GRU(4), last=last)
        np.testing.assert_allclose(
            keras.ops.softmax(helpers.trace_keras(model, IDS).logits), model(IDS), atol=1e-5
        )


def test_refusals_name_the_cause(keras):
    layers = keras.layers
    ids = keras.Input((None,), dtype="int32")
    doubled = keras.Model(ids, layers.Dense(2)(2 * layers.GRU(4)(layers.Embedding(10, 3)(ids))))
    for model, message in [
        (stacked(keras, layers.Bidirectional(layers.GRU(4))), "Bidirectional"),
        (stacked(keras, layers.GRU(4, return_sequences=True), layers.LSTM(4)), "LSTM layer"),
        (stacked(keras, layers.GRU(4), layers.LayerNormalization()), "LayerNormalization"),
        (stacked(keras, layers.GRU(4, go_backwards=True)), "go_backwards"),
        (stacked(keras, layers.GRU(4, activation="softmax")), "mixes units"),
        (randomise(doubled), "outputs differ"),
        ("model.keras", "not a str"),
    ]:
        with pytest.raises(helpers.InputError, match=message):
            helpers.trace_keras(model, IDS)
    with pytest.raises(helpers.InputError, match="from 0 to 9"):
        helpers.trace_keras(stacked(keras, layers.GRU(4)), IDS + 5)
    with pytest.raises(helpers.InputError, match="no weights yet"):
        helpers.find_fixed_points(layers.GRU(4), np.zeros((1, 4)))

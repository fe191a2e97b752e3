"""Everything that the in-page explorers need to know about a network, as JSON."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from helpers.analysis import geometry
from helpers.analysis.arrays import stack
from helpers.analysis.fixed_points import find_fixed_points
from helpers.analysis.survey import Survey
from helpers.data.dataset import Dataset
from helpers.networks.cells import Array
from helpers.networks.model import Model
from helpers.networks.network import Network
from helpers.networks.training import train
from helpers.studies.grid import over

Json = dict[str, Any]
CLOUD_POINTS, END_POINTS = 1500, 600


def pack(array: Array, small: bool = False) -> Json:
    """An array in base64: as float32, or with `small` as one signed byte a value, times a scale."""
    scale = (float(np.abs(array).max(initial=0)) / 127 or 1.0) if small else 1.0
    raw = np.round(array / scale).astype("i1") if small else np.asarray(array, "<f4")
    return {
        "shape": list(array.shape),
        "scale": scale,
        "bytes": raw.itemsize,
        "data": base64.b64encode(raw.tobytes()).decode(),
    }


def unpack(packed: Json) -> Array:
    """The array that the browser will get from `pack`'s result."""
    raw = np.frombuffer(base64.b64decode(packed["data"]), "i1" if packed["bytes"] == 1 else "<f4")
    return raw.astype(np.float64).reshape(packed["shape"]) * packed["scale"]


def pack_network(network: Network, small: bool = False) -> Json:
    """A network's weights. With `small`, the embedding, which is most of them, is rounded to bytes."""
    arrays = [pack(w, small and k == 0) for k, w in enumerate(network.weights)]
    return {"cell": network.cell.kind, "arrays": arrays}


def unpack_network(packed: Json) -> Network:
    """The network that the browser will run."""
    return Network.from_weights(packed["cell"], [unpack(array) for array in packed["arrays"]])


def _rounded(values: Any) -> Any:
    return np.nan_to_num(np.asarray(values, float)).round(4).tolist()


def _describe(model: Model, seen: Survey, small: bool = False) -> Json:
    """What the sentence explorer needs of one model: its weights, its principal axes, and a sample of its states."""
    axes, sample = seen.axes, _sample(len(seen.states), CLOUD_POINTS)
    said = np.array(model.intents)[model.network.read(seen.ends).argmax(1)]
    return {
        "name": model.name,
        "cell": model.network.cell.kind,
        "hidden": model.network.cell.hidden_dim,
        "accuracy": round(float(np.mean(said == np.array(seen.labels))), 4),
        "weights": pack_network(model.network, small),
        "mean": pack(axes.mean),
        "axes": pack(axes.directions(np.eye(len(axes.mean)), 3)),
        "readout": _rounded(axes.directions(model.readout, 3)),
        "cloud": _dots(seen, seen.states[sample], seen.state_labels[sample]),
    }


def _dots(seen: Survey, states: Array, labels: Array) -> Json:
    numbers = np.searchsorted(seen.intents, labels)
    return {"points": pack(seen.axes.points(states, 3), True), "labels": numbers.tolist()}


def _sample(total: int, count: int) -> Array:
    return np.random.default_rng(0).permutation(total)[:count]


def _measurements(model: Model, seen: Survey, whole: Array) -> Json:
    """What the other explorers add to `_describe`. `whole` is the survey's states, with an LSTM's c."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics import confusion_matrix

    states, axes, found = seen.states, seen.axes, find_fixed_points(model, whole)
    by_token, ends = np.searchsorted(seen.intents, seen.state_labels), _sample(len(seen.paths), END_POINTS)
    clusters = geometry.cluster(axes.points(states, axes.dimensionality()), by_token)
    # Number each cluster after the intent that it overlaps most, so that the colours can be compared.
    _, renamed = linear_sum_assignment(-confusion_matrix(clusters.assignment, by_token))
    aligned = geometry.alignment(seen.paths, seen.labels, model.readout, model.intents)
    plane = np.c_[axes.points(states, 2), np.ones(len(states))]
    return {
        "variance": {
            "shares": _rounded(axes.variance),
            "dimensionality": axes.dimensionality(),
            "participation": _rounded(axes.participation_ratio()),
        },
        "clusters": {
            "labels": renamed[clusters.assignment[_sample(len(states), CLOUD_POINTS)]].tolist(),
            "scores": _rounded([clusters.silhouette, clusters.label_silhouette, clusters.agreement]),
        },
        "ends": _dots(seen, seen.ends[ends], np.array(seen.labels)[ends]),
        "alignment": _rounded(aligned.matched),
        "fixed": {
            "points": pack(found.points),
            "index": found.index.tolist(),
            "signSum": found.sign_sum,
            # From a click to the likeliest whole state under it, which for an LSTM includes c.
            "lift": pack(np.linalg.lstsq(plane, whole)[0]),
        },
    }


def _words_of(model: Model) -> Json:
    """What all the models of one data set share."""
    return {"intents": list(model.intents), "vocabulary": list(model.tokenizer.vocabulary)}


def of_one(model: Model, test: Dataset) -> Json:
    """What the sentence explorer needs, for a single model. Its cloud comes from at most 5,000 rows of `test`."""
    sample = test.subset(range(0, len(test), 1 + len(test) // 5000))
    described = _describe(model, Survey.of(model, sample)) | {"accuracy": model.test_accuracy}
    return _words_of(model) | {"networks": [described]}


def atlas(data: Dataset, cells: Sequence[str], hidden_dims: Sequence[int], embed_dim: int = 16) -> Json:
    """Train and describe one network for each cell and size. Every figure is of the rounded network."""
    test = data.split().test

    def entry(cell: str, hidden_dim: int) -> Json:
        exact = train(data, cell, embed_dim, hidden_dim, progress=False)
        model = replace(exact, network=unpack_network(pack_network(exact.network, small=True)))
        drift = np.abs(model.probabilities(test.texts) - exact.probabilities(test.texts)).max(1).mean()
        seen, whole = Survey.of(model, test), stack(model.states(test.texts, full=True))
        return _describe(model, seen, True) | _measurements(model, seen, whole) | {"drift": _rounded(drift)}

    words = _words_of(train(data, max_epochs=0, progress=False))
    return words | {"networks": over(entry, cells, hidden_dims)}

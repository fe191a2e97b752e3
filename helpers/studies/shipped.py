"""Results that take too long for a chapter, stored with the settings that made them.

`rnnbook remake NAME` makes one again. Asked about data other than that which a result was made from, the
functions here compute a smaller version of it afresh.
"""

import io
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from helpers.arithmetic.treernn import TreeRNN
from helpers.data import load_dataset
from helpers.data.dataset import Dataset
from helpers.errors import InputError
from helpers.networks.cells import GATES
from helpers.networks.model import Model, load_model
from helpers.networks.network import Network
from helpers.networks.trainer import TRAINER_VERSION
from helpers.storage import FORMAT_VERSION, digest, pack_arrays, read_arrays, write_atomically
from helpers.studies import atlas, beyond, intents, sums

FOLDER = Path(__file__).with_name("results")
CELLS = list(GATES)


@dataclass(frozen=True)
class Study:
    """How one result is made."""

    make: Callable[..., Any]
    suffix: str
    source: str | None  # the data set, or the other result, that `make` takes first
    settings: dict[str, Any]
    small: dict[str, Any] = field(default_factory=dict)  # replaces some settings on other data


_MANY_INTENTS = {"embed_dim": 32, "learning_rate": 0.002, "patience": 3}
_ONE_GRU = {"shapes": [["gru", 16]], "seeds": 2}
STUDIES = {
    "sweep": Study(
        intents.size_sweep,
        "csv",
        "snips",
        {
            "cells": CELLS,
            "embed_dims": [2, 10, 16, 20, 32],
            "hidden_dims": [1, 2, 4, 10, 16, 20, 32],
            "seeds": 10,
        },
        {"cells": ["gru"], "embed_dims": [16], "hidden_dims": [2, 16], "seeds": 2, "max_epochs": 30},
    ),
    "geometry": Study(
        intents.geometry_table,
        "csv",
        "snips",
        {"shapes": [["vanilla", 20], ["gru", 16], ["lstm", 10], ["gru", 10]], "seeds": 10},
        _ONE_GRU,
    ),
    "fixed-points": Study(
        intents.fixed_point_table,
        "csv",
        "snips",
        {"shapes": [[cell, size] for cell in CELLS for size in (10, 16)], "seeds": 10},
        _ONE_GRU,
    ),
    "atlas": Study(
        atlas.atlas,
        "json",
        "snips",
        {"cells": CELLS, "hidden_dims": [1, 2, 4, 8, 16, 32]},
        {"cells": ["gru"], "hidden_dims": [2, 16]},
    ),
    "arithmetic-networks": Study(
        sums.network_weights,
        "npz",
        None,
        {
            "cells": ["gru", "vanilla"],
            "seeds": 10,
            "embed_dim": 2,
            "hidden_dim": 15,
            "max_epochs": 100,
            # The best of five recipes, by the median held-out error of seeds 0 to 3: 43, against 110 to 202
            # for 100 epochs at rates of 0.01, 0.003 and 0.001, and 154 for 800 epochs of the study's own.
            "by_cell": {"vanilla": {"learning_rate": 0.003, "max_epochs": 400}},
        },
    ),
    "arithmetic-scores": Study(sums.score_table, "csv", "arithmetic-networks", {"sentences": 2000}),
    "trees": Study(
        sums.tree_weights, "npz", None, {"epochs": {"regression": 100, "comparison": 100}, "restarts": 16}
    ),
    "atis-intents": Study(
        beyond.intents_table,
        "csv",
        "atis",
        {"seeds": 5, "hidden_dim": 32, **_MANY_INTENTS},
        {"seeds": 2, "max_epochs": 20},
    ),
    "massive-intents": Study(
        beyond.intents_table,
        "csv",
        "massive",
        {"seeds": 5, "hidden_dim": 64, **_MANY_INTENTS},
        {"seeds": 2, "hidden_dim": 32, "max_epochs": 20},
    ),
    "thinning": Study(
        beyond.thinning_table,
        "csv",
        "snips",
        {"intent": "PlayMusic", "steps": [1300, 300, 100, 30, 10, 3], "seeds": 5},
        {"steps": [200, 10], "seeds": 1},
    ),
    "intent-count": Study(
        beyond.intent_count_table,
        "csv",
        "clinc150",
        {
            "counts": [2, 3, 5, 10, 20, 50, 100, 150],
            "hidden_dims": [16, 64, 384],
            "seeds": 3,
            **_MANY_INTENTS,
        },
        {"counts": [2, 7], "hidden_dims": [4, 16], "seeds": 1, "embed_dim": 16, "max_epochs": 20},
    ),
    "scope-models": Study(
        beyond.scope_models,
        "npz",
        "clinc150",
        {"seeds": 4, "hidden_dim": 64, **_MANY_INTENTS},
        {"seeds": 2, "hidden_dim": 16},
    ),
}


def path_of(name: str) -> Path:
    """The file that holds a result."""
    if name not in STUDIES:
        raise InputError(f"There is no result called {name!r}. Choose from: {', '.join(STUDIES)}.")
    return FOLDER / f"{name}.{STUDIES[name].suffix}"


def record_of(name: str) -> Path:
    """The file that says how a result was made."""
    return path_of(name).with_suffix(".made.json")


def note_read(path: Path) -> None:
    """Tell `rnnbook run`, if it is running this chapter, that the chapter's outputs depend on `path`."""
    if log := os.environ.get("RNNBOOK_READ_LOG"):
        with open(log, "a", encoding="utf-8") as file:
            print(path.name, file=file)


def _record(name: str) -> dict[str, Any]:
    study = STUDIES[name]
    source = digest(path_of(study.source).read_bytes()) if study.source in STUDIES else study.source
    return {
        "command": f"rnnbook remake {name}",
        "format_version": FORMAT_VERSION,
        "trainer_version": TRAINER_VERSION,
        "source": source,
        "settings": study.settings,
        "sha256": digest(path_of(name).read_bytes()),
    }


def is_stale(name: str) -> bool:
    """Whether a result is missing, was edited, or was made with other settings or another trainer."""
    if not (path_of(name).exists() and record_of(name).exists()):
        return True
    made = json.loads(record_of(name).read_bytes())
    return any(made.get(key) != value for key, value in _record(name).items())


def remake(name: str) -> None:
    """Compute a result in full, and store it."""
    path, study = path_of(name), STUDIES[name]
    sources = (
        [] if study.source is None else [(load if study.source in STUDIES else load_dataset)(study.source)]
    )
    result = study.make(*sources, **study.settings)
    if study.suffix == "csv":
        write_atomically(path, result.to_csv(index=False, float_format="%.5g", lineterminator="\n"))
    elif study.suffix == "json":
        write_atomically(path, json.dumps(result, separators=(",", ":"), allow_nan=False))
    else:
        write_atomically(path, pack_arrays("result", {}, result))
    data = {"data": sources[0].fingerprint} if sources and isinstance(sources[0], Dataset) else {}
    write_atomically(record_of(name), json.dumps(_record(name) | data, indent=1) + "\n")


def load(name: str, data: Dataset | None = None) -> Any:
    """A result: a DataFrame, a JSON object, or named arrays. On other `data` it is computed, in small."""
    path, study = path_of(name), STUDIES[name]
    if data is not None and data.fingerprint != json.loads(record_of(name).read_bytes())["data"]:
        return study.make(data, **study.settings | study.small)
    note_read(path)
    if study.suffix == "csv":
        return pd.read_csv(path)
    return json.loads(path.read_bytes()) if study.suffix == "json" else read_arrays(path, "result")[1]


def arithmetic_networks(cell: str = "gru") -> list[Network]:
    """The "gru" or "vanilla" arithmetic networks, in order of seed."""
    return [
        Network.from_weights(cell, weights) for weights in sums.members(load("arithmetic-networks"), cell)
    ]


def trees(objective: str = "regression") -> list[TreeRNN]:
    """The TreeRNN restarts trained on "regression" or "comparison"."""
    return [TreeRNN(*weights) for weights in sums.members(load("trees"), objective)]


def scope_models(data: Dataset) -> list[Model]:
    """Models trained on the official split of `data`, in order of seed."""
    return [load_model(io.BytesIO(file.tobytes())) for file in load("scope-models", data).values()]

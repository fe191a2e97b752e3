"""`train`: from a data set to a model, through the cache."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import numpy as np
from tqdm import tqdm

from helpers.data.dataset import Dataset
from helpers.data.tokenizer import VOCAB_SIZE, Tokenizer
from helpers.errors import InputError, whole_number
from helpers.networks.cells import Array, check_kind
from helpers.networks.model import Model, load_model, network_name
from helpers.networks.network import Network
from helpers.networks.trainer import TRAINER_VERSION, Examples, Progress, Recipe, fit
from helpers.storage import cache_dir, digest

MAX_SIZE = 2048


def train(
    data: Dataset,
    cell: str = "gru",
    embed_dim: int = 16,
    hidden_dim: int = 16,
    seed: int = 0,
    max_epochs: int = 100,
    patience: int | None = 2,
    cache: bool = True,
    *,
    learning_rate: float = 5e-4,
    batch_size: int = 32,
    vocab_size: int = VOCAB_SIZE,
    split: str = "random",
    split_seed: int = 0,
    class_weights: bool = False,
    progress: bool | Progress = True,
) -> Model:
    """Train an embedding, a recurrent layer and a readout to name intents. The defaults are the paper's.

    Args:
        data: The utterances.
        cell: "vanilla", "gru" or "lstm".
        embed_dim: The length of a word's vector.
        hidden_dim: The number of recurrent units.
        seed: Sets the first weights and the order of the batches.
        max_epochs: 0 gives the untrained network, as a control.
        patience: Stop after this many epochs with no new lowest validation loss, and keep the best
            epoch's weights. None trains for `max_epochs` and keeps the last.
        cache: Reuse a model trained earlier with the same data and settings.
        learning_rate: Adam's step size.
        batch_size: Rows in a batch.
        vocab_size: Entries in the vocabulary, padding and the unknown word included.
        split: See `Dataset.split`.
        split_seed: The seed of the split.
        class_weights: Weight each row so that every intent counts equally in the loss.
        progress: Show a progress bar, or call this function with each epoch's scores.

    Raises:
        InputError: A setting is out of range, or the data has fewer than two intents.
        TrainingError: The loss became NaN.
    """
    Recipe(max_epochs, patience, learning_rate, batch_size)  # refuses bad values
    settings: dict[str, Any] = {
        "cell": check_kind(cell),
        "embed_dim": whole_number("embed_dim", embed_dim, 1, MAX_SIZE),
        "hidden_dim": whole_number("hidden_dim", hidden_dim, 1, MAX_SIZE),
        "seed": whole_number("seed", seed, 0),
        "max_epochs": int(max_epochs),
        "patience": None if patience is None else int(patience),
        "learning_rate": float(learning_rate),
        "batch_size": int(batch_size),
        "vocab_size": whole_number("vocab_size", vocab_size, 3),
        "split": split,
        "split_seed": whole_number("split_seed", split_seed, 0),
        "class_weights": bool(class_weights),
        "data": check_trainable(data).fingerprint,
        "trainer_version": TRAINER_VERSION,
    }
    path = cache_dir() / "models" / f"{digest(settings)[:32]}.npz"
    if cache:
        with suppress(OSError, InputError):  # a missing or damaged entry is trained again
            return load_model(path)
    with _progress_bar(progress, network_name(cell, embed_dim, hidden_dim)) as report:
        model = _train(data, settings, report)
    if cache:
        try:
            model.save(path)
        except OSError as error:
            message = (
                f"The model is trained but not cached ({error}). Set RNNBOOK_CACHE to a writable folder."
            )
            warnings.warn(message, stacklevel=2)
    return model


def check_trainable(data: Dataset) -> Dataset:
    """Return `data` if a classifier can be trained on it."""
    if not isinstance(data, Dataset):
        raise InputError("data must be a Dataset. Make one with load_dataset(...) or Dataset(texts, labels).")
    if len(data.intents) < 2:
        found = f"only one intent, {data.intents[0]!r}" if data.intents else "no rows"
        raise InputError(f"The data has {found}. A classifier needs examples of at least two intents.")
    return data


_bucketed = ContextVar("bucketed", default=True)


@contextmanager
def exact_sizes() -> Iterator[None]:
    """Within this block, compile for each exact size: slower to start, and faster over many seeds."""
    token = _bucketed.set(False)
    try:
        yield
    finally:
        _bucketed.reset(token)


@contextmanager
def _progress_bar(progress: bool | Progress, name: str) -> Iterator[Progress | None]:
    if callable(progress):
        yield progress
    elif not progress or os.environ.get("RNNBOOK_BATCH"):
        yield None
    else:
        with tqdm(desc=f"Training {name}", unit=" epochs", leave=False, file=sys.stderr) as bar:

            def report(scores: dict[str, float]) -> None:
                bar.set_postfix_str(f"validation accuracy {scores['val_accuracy']:.3f}", refresh=False)
                bar.update()

            yield report


@lru_cache(maxsize=2)
def _prepare(
    data: Dataset, _: str, split: str, seed: int, vocab_size: int
) -> tuple[Tokenizer, list[Examples]]:
    """Split and tokenise once for many networks. The unnamed fingerprint covers the official split too."""
    parts = data.split(split, seed)
    tokenizer = Tokenizer.fit(parts.train.texts, vocab_size)
    number = {intent: k for k, intent in enumerate(data.intents)}
    return tokenizer, [
        Examples(tokenizer.encode(p.texts), np.array([number[y] for y in p.labels])) for p in parts
    ]


def held_out_ids(data: Dataset, model: Model) -> Sequence[Array]:
    """The token ids of the test split of the data that `model` was trained on, without tokenising again."""
    s = model.settings
    return _prepare(data, s["data"], s["split"], s["split_seed"], s["vocab_size"])[1][-1].sequences


def _train(data: Dataset, s: dict[str, Any], progress: Progress | None) -> Model:
    tokenizer, (learn, check, test) = _prepare(data, s["data"], s["split"], s["split_seed"], s["vocab_size"])
    if s["class_weights"]:
        counts = np.bincount(learn.targets, minlength=len(data.intents))
        weight = counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1)
        learn, check = (part._replace(weights=weight[part.targets]) for part in (learn, check))
    rng = np.random.default_rng(s["seed"])
    sizes = len(tokenizer.vocabulary), s["embed_dim"], s["hidden_dim"], len(data.intents)
    recipe = Recipe(s["max_epochs"], s["patience"], s["learning_rate"], s["batch_size"])
    network, history = fit(
        Network.untrained(s["cell"], *sizes, rng), learn, check, recipe, rng, progress, _bucketed.get()
    )
    accuracy = np.mean(network.read(network.final_states(test.sequences)).argmax(1) == test.targets)
    return Model(network, tokenizer, data.intents, history, float(accuracy), s)

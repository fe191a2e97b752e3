"""Explorers: HTML that runs trained weights in the reader's browser, with no kernel and no network."""

import html
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from IPython.display import display
from matplotlib.figure import Figure

from helpers.analysis.probes import Probe
from helpers.arithmetic import language
from helpers.arithmetic.treernn import TreeRNN
from helpers.data.tokenizer import PATTERNS
from helpers.networks.network import Network
from helpers.storage import digest
from helpers.studies.atlas import Json, pack, pack_network, unpack
from helpers.views import figures, style

WEB = Path(__file__).with_name("web")
# For each explorer of intents: the parts of a network's description that it reads, and what it shows.
_INTENT_EXPLORERS = {
    "sentence": (("weights", "mean", "axes", "readout", "cloud"), "the cloud of states, coloured by intent"),
    "variance": (("variance",), "the variance that the principal components explain"),
    "clusters": (("cloud", "clusters"), "the cloud of states, coloured by intent"),
    "alignment": (
        ("readout", "ends", "alignment"),
        "final states, with the readout vectors pointing at them",
    ),
    "flow": (("weights", "mean", "axes", "cloud", "fixed"), "fixed points in the cloud of states"),
}


def embed(kind: str, scripts: Sequence[str], data: Json, fallback: Figure, alt: str) -> str:
    """The HTML of one explorer. The picture shows wherever scripts do not run."""
    # With "<" escaped, no text in the data can close the script element.
    payload = json.dumps(data | {"css": (WEB / "explorer.css").read_text("utf-8")}, separators=(",", ":"))
    payload = payload.replace("<", "\\u003c")
    code = "\n".join((WEB / f"{name}.js").read_text("utf-8") for name in ("network", "ui", "plot", *scripts))
    key, picture = digest([kind, payload])[:12], style.png(fallback, 80)
    return (
        f'<div class="rnn-explorer" data-kind="{kind}" data-key="{key}" data-lm-suppress-shortcuts="true">'
        f'<img alt="{html.escape(alt)}" style="max-width:100%" src="data:image/png;base64,{picture}">'
        "<p>This picture stands in for an explorer that needs JavaScript. In a notebook, run the cell.</p></div>\n"
        f'<script>(() => {{\n"use strict";\n{code}\nmount("{key}", {kind}Explorer, {payload});\n}})();</script>'
    )


def intent_html(kind: str, atlas: Json, question: str, examples: Sequence[str] = ()) -> str:
    """One of the explorers of intent networks, from what `studies.atlas` describes."""
    parts, shows = _INTENT_EXPLORERS[kind]
    networks, names = atlas["networks"], atlas["intents"]
    first = min(networks, key=lambda n: (n["cell"] != "gru", abs(n["hidden"] - 16)))
    data = {
        "question": question,
        "intents": names,
        "colours": list(style.colours(names).values()),
        "networks": [
            {part: n[part] for part in ("name", "cell", "hidden", "accuracy", *parts)} for n in networks
        ],
        "first": networks.index(first),
    }
    if kind == "sentence":
        data |= {"vocabulary": atlas["vocabulary"], "patterns": PATTERNS, "examples": list(examples)}
    figure, ax = style.panels(height=4.2)
    if kind == "variance":
        figures.variance(ax, first["variance"]["shares"])
    else:
        dots = first["ends" if kind == "alignment" else "cloud"]
        figures.cloud(ax, unpack(dots["points"])[:, :2], np.array(names)[dots["labels"]], names)
        if kind == "alignment":
            figures.readouts(ax, np.array(first["readout"])[:, :2], names, 2)
        if kind == "flow":
            centred = unpack(first["fixed"]["points"])[:, : first["hidden"]] - unpack(first["mean"])
            figures.fixed_points(
                ax, centred @ unpack(first["axes"])[:, :2], np.array(first["fixed"]["index"])
            )
        style.legend(figure, names)
    scripts = ["intents", kind if kind in ("sentence", "flow") else "geometry"]
    return embed(kind, scripts, data, figure, f"For {first['name']}: {shows}.")


def intents(kind: str, atlas: Json, question: str, examples: Sequence[str] = ()) -> None:
    """Show the "sentence", "variance", "clusters", "alignment" or "flow" explorer."""
    display({"text/html": intent_html(kind, atlas, question, examples)}, raw=True)


def _arithmetic(
    kind: str, data: Json, question: str, examples: Sequence[str], fallback: Figure, alt: str
) -> None:
    grammar = {"words": language.WORDS, "spelled": language.SPELLED, "maxDepth": language.MAX_DEPTH}
    data = data | grammar | {"question": question, "examples": list(examples), "colours": style.PALETTE}
    display({"text/html": embed(kind, ["arithmetic", kind], data, fallback, alt)}, raw=True)


def probes(
    networks: Mapping[str, tuple[Network, Mapping[str, Probe]]],
    question: str,
    examples: Sequence[str],
    fallback: Figure,
) -> None:
    """Show the explorer of arithmetic networks, each named and with its two probes."""
    entries: list[dict[str, Any]] = [
        {
            "name": name,
            "weights": pack_network(network),
            "probes": {s: [*fitted[s].weights[0], fitted[s].bias[0]] for s in ("cumulative", "recursive")},
        }
        for name, (network, fitted) in networks.items()
    ]
    alt = "Each strategy's running result, and what its probe reads, token by token."
    _arithmetic("probes", {"networks": entries}, question, examples, fallback, alt)


def tree(network: TreeRNN, question: str, examples: Sequence[str], fallback: Figure) -> None:
    """Show the explorer that steps through a two-dimensional TreeRNN's project, sum and squash."""
    data = {"tree": {name: pack(array) for name, array in vars(network).items()}}
    _arithmetic(
        "tree",
        data,
        question,
        examples,
        fallback,
        "The three steps of one composition: project, sum, squash.",
    )

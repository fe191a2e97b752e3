"""The report's page."""

import warnings
from collections.abc import Sequence
from typing import Any

import jinja2
import matplotlib.style

from helpers.analysis import diagnosis
from helpers.studies.atlas import Json
from helpers.views import explorers, figures, style


def render(summary: dict[str, Any], atlas: Json, examples: Sequence[str]) -> str:
    """The HTML of a report. The template escapes every value but the explorer, which escapes its own."""
    with matplotlib.style.context(style.STYLE_FILE), warnings.catch_warnings():
        # Intents' names may not fit the font or the legend. Only the explorer's fallback picture has them.
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout")
        figure, ax = style.panels(height=2.8)
        figures.variance(ax, summary["variance_shares"])
        variance = style.png(figure)
        question = "Type something that your users would say. Which word decides the intent?"
        explorer = explorers.intent_html("sentence", atlas, question, examples)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["score"] = lambda value: "–" if value is None else f"{value:.2f}"
    environment.filters["percent"] = lambda value: f"{value:.1%}"
    template = environment.from_string((explorers.WEB / "report.html").read_text("utf-8"))
    weakest_first = sorted(summary["per_intent"], key=lambda row: 2 if row["f1"] is None else row["f1"])
    colours = style.colours(atlas["intents"])
    return template.render(
        s=summary, rows=weakest_first, colours=colours, rules=diagnosis, variance=variance, explorer=explorer
    )

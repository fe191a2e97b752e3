import json

import numpy as np
import pandas as pd
import pytest
from support import rnnbook

import helpers
from helpers import Dataset
from helpers.analysis.diagnosis import failure


def test_the_command_finds_planted_mistakes(data, tmp_path):
    labels, planted = list(data.labels), [5, 700, 1500]
    for row in planted:
        labels[row] = "RateBook"
    pd.DataFrame({"text": data.texts, "intent": labels}).to_csv(tmp_path / "data.csv", index=False)
    done = rnnbook("analyze", tmp_path / "data.csv", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["n_utterances"], summary["intents"]["RateBook"]) == (2800, 403)
    assert summary["test_accuracy"] == helpers.load_model(tmp_path / "out/model.npz").test_accuracy > 0.95
    assert sorted(row["row"] - 1 for row in summary["suspects"][:3]) == planted
    assert summary["fixed_points"]["sign_sum"] == 1 and summary["baseline_macro_f1"] > 0.95

    before = (tmp_path / "out/report.html").read_bytes()
    (tmp_path / "one.csv").write_text("text,intent\n" + "hello there,greet\n" * 20)
    for words, message in [
        (["one.csv"], "only one intent"),
        (["absent.csv"], "neither a file"),
        (["data.csv", "--hidden-dim", 0], "hidden_dim"),
        (["data.csv", "--text-column", "x"], "no free column"),
    ]:
        done = rnnbook("analyze", *words, "--out", "out", cwd=tmp_path)
        assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr
    assert (tmp_path / "out/report.html").read_bytes() == before


def test_little_data_is_learned_and_flagged(tmp_path):
    small = helpers.load_dataset("builtin", per_intent=28)
    report = helpers.analyze(
        Dataset([*small.texts, "a lone example"], [*small.labels, "Lone"]), progress=False
    )
    assert report.summary["test_accuracy"] > 0.7
    assert "too little data" in report.summary["cautions"][0] and "Lone" in report.summary["cautions"][1]
    assert report.intents.condition["Lone"] == "too few to judge"
    report.save(tmp_path)
    assert "too little data" in (tmp_path / "report.html").read_text("utf-8")


def test_many_intents_are_learned():
    report = helpers.analyze(helpers.load_dataset("builtin", n_intents=77, per_intent=40), progress=False)
    assert report.summary["test_accuracy"] > 0.85 and len(report.intents) == 77


@pytest.mark.parametrize(
    ("row", "condition"),
    [
        ((2, 0, np.nan, 0), "too few to judge"),
        ((9, 0.9, 0, 0), "healthy"),
        ((9, 0.2, -0.1, 0.9), "mixed"),
        ((9, 0.2, 0.5, 0.1), "misaligned"),
        ((9, 0.2, 0, 0), "mixed and misaligned"),
        ((9, 0.2, 0.5, 0.9), "outvoted"),
    ],
)
def test_conditions(row, condition):
    assert failure(pd.DataFrame([row], columns=["support", "f1", "separation", "alignment"]))[0] == condition

import csv
import os
import statistics
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest

import neuroev
from neuroev import InputError
from neuroev.cli import main
from neuroev.experiment import run
from neuroev.experiment.folder import RunFolder
from neuroev.report import write_report
from neuroev.report.charts import error_charts
from neuroev.report.runs import load_runs, shared_curves
from neuroev.report.verdict import mean_corruption_error, verdict
from neuroev.sensors import Profile
from neuroev.tables import write_latex
from tests.tiny import half_clip, tiny_experiment

RULE = {"model.kind": "tests.tiny:share_in_each_half", "data.clips": 200}
SUITE = """
[corruptions.shift]
stage = { kind = "shift", axis = "x" }
vary = "fraction"
levels = [0.1, 0.9]
real_range = [0, 0.2]
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    path = tmp_path_factory.mktemp("suite") / "shift.toml"
    path.write_text(SUITE)
    return {"evaluate.suite": str(path)}


def test_several_noise_seeds_give_the_mean_of_each_alone(suite, tmp_path):
    alone = [run(tiny_experiment(RULE | suite | {"evaluate.noise_seed": n}), tmp_path / str(n)) for n in range(3)]
    together = run(tiny_experiment(RULE | suite | {"evaluate.noise_seeds": 3}), tmp_path / "all")
    accuracies = [result["robustness"][2]["accuracy"] for result in alone]
    assert len(set(accuracies)) > 1
    (pooled,) = load_runs([tmp_path / str(n) for n in range(3)])
    assert (pooled.repeats, pooled.training_seeds) == (3, 1)
    for row in (together["robustness"][2], pooled.corrupted[1]):
        assert row["accuracy"] == pytest.approx(statistics.mean(accuracies))
        assert row["accuracy_std"] == pytest.approx(statistics.stdev(accuracies))
        assert row["accuracy_low"] == pytest.approx(pooled.corrupted[1]["accuracy_low"])
    assert together["test"] == alone[0]["test"]


def test_training_seeds_are_pooled_and_a_copy_is_not_another_seed(tmp_path, capsys):
    (tmp_path / "net.toml").write_text(tiny_experiment({"model.kind": "tests.tiny:LinearNet"}).to_toml())
    for out, seeds in (("a", "2"), ("b", "1")):
        assert main(["experiment", str(tmp_path / "net.toml"), "--out", str(tmp_path / out), "--seeds", seeds]) == 0
    assert "tiny (2 seeds)" in capsys.readouterr().out
    runs = load_runs([tmp_path / "a/tiny", tmp_path / "a/tiny,seed=1", tmp_path / "b/tiny", tmp_path / "a/tiny"])
    assert [each.training_seeds for each in runs] == [2, 1]


def test_a_clear_lead_is_told_with_the_corruption_error(suite, tmp_path):
    run(tiny_experiment(RULE | suite), tmp_path / "rule")
    run(tiny_experiment(RULE | suite | {"model.kind": "tests.tiny:always_left"}), tmp_path / "guess")
    rule, guess = runs = load_runs([tmp_path / "rule", tmp_path / "guess"])
    assert guess.label.endswith(":always_left")
    ranking, weak_spots, _ = verdict(runs)
    assert ranking.startswith(f"{rule.label} scores highest")
    assert "is beyond noise" in ranking
    assert "shift at 0.9" in weak_spots and "a stress test" in weak_spots
    errors = [1 - row["accuracy"] for row in rule.corrupted]
    assert mean_corruption_error(rule, guess) == pytest.approx(statistics.mean(errors) / 0.5)

    mistakes, scores = (RunFolder(tmp_path / "rule").read_arrays(name) for name in ("mistakes.npz", "scores.npz"))
    (hits,) = scores["hits"].T[scores["sample"] == mistakes["sample"][0]]
    assert (hits[0], hits[2], mistakes["level"][0]) == (1, 0, 0.9)
    assert mistakes["predicted"][0] != mistakes["label"][0]


@pytest.mark.parametrize(
    ("unit", "words"),
    [
        ("largest shift, widths", "shift at 0.9 widths ("),
        ("widths", "shift at 0.9 widths ("),
        ("share of the width", "shift with share of the width at 0.9 ("),
        ("", "shift at 0.9 fraction ("),
    ],
)
def test_the_verdict_says_what_a_level_measures(unit, words, tmp_path):
    (tmp_path / "suite.toml").write_text(f"{SUITE}unit = '{unit}'")
    run(tiny_experiment(RULE | {"evaluate.suite": str(tmp_path / "suite.toml")}), tmp_path / "run")
    assert words in verdict(load_runs([tmp_path / "run"]))[0]


def test_a_lead_of_a_few_samples_is_called_noise(suite, tmp_path):
    run(tiny_experiment(RULE | suite), tmp_path / "plain")
    thinned = {"denoisers": [{"kind": "dropout", "probability": 0.985}]}
    run(tiny_experiment(RULE | suite | thinned), tmp_path / "thinned")
    runs = load_runs([tmp_path / "plain", tmp_path / "thinned"])
    assert 0 < (runs[0].hits != runs[1].hits).sum() < 5
    assert "is within noise" in verdict(runs)[0]


def test_assumed_figures_are_listed_and_extrapolation_is_marked(tmp_path):
    measured = {"reference": {"calibrated_lux": (10, 1000)}, "marks": {"shot_rate_hz": "fitted"}}
    Profile.load("ideal", name="mine", shot_rate_hz=1, leak_rate_hz=0.25, **measured).save(tmp_path / "mine.toml")
    (tmp_path / "suite.toml").write_text(
        "[corruptions.light]\ncamera = { profile = 'mine.toml' }\nvary = 'lux'\nlevels = [50, 2]"
    )
    result = run(tiny_experiment(RULE | {"evaluate.suite": str(tmp_path / "suite.toml")}), tmp_path / "run")
    assert result["assumed"] == [{"camera": "mine, in the suite", "figures": {"leak_rate_hz": 0.25}}]
    assert [row["extrapolated"] for row in result["robustness"]] == [False, False, True]
    write_report([tmp_path / "run"], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "leak_rate_hz = 0.25" in page
    assert "<td>2†</td>" in page
    assert "calibrated at 10 to 1000 lux" in page

    Profile.load(tmp_path / "mine.toml", shot_rate_hz=2).save(tmp_path / "mine.toml")
    with pytest.raises(InputError, match="change to the suite"):
        run(tiny_experiment(RULE | {"evaluate.suite": str(tmp_path / "suite.toml")}), tmp_path / "run")


def test_names_stay_text_in_every_export(suite, tmp_path):
    names = {"name": "=1+1 \\input{x}", "data.names": ["<script>", "$x_1$"]}
    run(tiny_experiment(RULE | suite | names), tmp_path / "run")
    out = tmp_path / "export"
    assert main(["report", str(tmp_path / "run"), "--out", str(tmp_path / "page.html"), "--export", str(out)]) == 0
    for table in ("summary", "effects", "cost", "conditions"):
        with (out / f"{table}.csv").open(encoding="utf-8", newline="") as file:
            assert f"'{names['name']}" in [cell for row in csv.reader(file) for cell in row]
        assert r"=1+1 \textbackslash{}input\{x\}" in (out / f"{table}.tex").read_text(encoding="utf-8")
    elements = [element for path in out.glob("*.svg") for element in ElementTree.parse(path).iter()]
    assert {names["name"], *names["data.names"]} <= {element.text for element in elements}
    assert not any(element.tag.endswith("script") for element in elements)


def test_latex_cells_cannot_start_a_comment_a_column_or_a_rows_option(tmp_path):
    write_latex(tmp_path / "table.tex", [("a", "b"), ("[x] & y", "5%\n")])
    assert r"{[}x{]} \& y & 5\%? \\" in (tmp_path / "table.tex").read_text()


def test_runs_on_the_same_test_samples_compare_however_they_were_folded_or_binned(suite, tmp_path):
    linear = suite | {"model.kind": "tests.tiny:LinearNet", "train.epochs": 1}
    for name, change in {"plain": {}, "folded": {"data.folds": 2}, "binned": {"data.binning": 2}}.items():
        run(tiny_experiment(linear | change), tmp_path / name)
    assert "scores highest" in verdict(load_runs(list(tmp_path.iterdir())))[0]


def test_namesakes_with_other_levels_get_their_own_curve(suite, tmp_path):
    (tmp_path / "other.toml").write_text(SUITE.replace("0.9", "0.5"))
    run(tiny_experiment(RULE | suite), tmp_path / "a")
    run(tiny_experiment(RULE | {"evaluate.suite": str(tmp_path / "other.toml")}), tmp_path / "b")
    curves = shared_curves(load_runs([tmp_path / "a", tmp_path / "b"]))
    levels = {name: [[row["level"] for row in rows] for rows in by_run] for name, by_run in curves.items()}
    assert levels == {"shift": [[0.1, 0.9], []], "shift (2)": [[], [0.1, 0.5]]}


def test_a_file_name_that_is_not_utf8_reaches_the_page(tmp_path):
    for clip in range(8):
        neuroev.write(half_clip(clip % 2, clip), tmp_path / f"clips/{clip % 2}" / os.fsdecode(b"caf\xe9%d.npz" % clip))
    rule = {"model.kind": RULE["model.kind"], "data.kind": "folder", "data.root": tmp_path / "clips"}
    run(tiny_experiment(rule), tmp_path / "run")
    write_report([tmp_path / "run"], tmp_path / "report.html")
    assert "caf\\udce9" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_report_holds_no_scores_in_noise(tmp_path):
    """They are most of a run folder, and a report may compare hundreds of runs."""
    run(tiny_experiment(RULE), tmp_path)
    folder = RunFolder(tmp_path)
    arrays = folder.read_arrays("scores.npz")
    scores = np.repeat(arrays["log_probabilities"], 50_000, axis=0)
    folder.write_arrays("scores.npz", **arrays | {"log_probabilities": scores})
    tracemalloc.start()
    try:
        (loaded,) = load_runs([tmp_path])
        _, peak_bytes = tracemalloc.get_traced_memory()
        charts = error_charts(loaded)
        kept_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert max(peak_bytes, kept_bytes) < scores.nbytes / 10
    assert (charts[1].draw.keywords["scores"] == scores[0]).all()

"""Real trials, run in this process."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
import tomli_w

import neuroev
from neuroev.cli import main
from neuroev.data.corpus import open_corpus
from neuroev.experiment import Experiment, run
from neuroev.experiment.folder import RunFolder
from neuroev.tune import prepare, worker
from neuroev.tune.live import live_table
from neuroev.tune.results import write_results
from neuroev.tune.trials import in_role
from neuroev.tune.worker import perform
from tests.tiny import Halves, half_clip
from tests.tune.driving import drive
from tests.tune.plugins import EXPERIMENT, small_search

SLOW = {"train.learning_rate": 1e-3}


@pytest.mark.parametrize("kind", ["hyperparameters", "sensor", "breaking-point", "worst-case"])
def test_best_toml_runs_and_repeats_the_winners_scores(tmp_path, kind):
    result = drive(small_search(kind, objective="accuracy"), tmp_path / "search", perform, write_results)
    direct = run(Experiment.load(tmp_path / "search" / "best.toml"), tmp_path / "direct")
    assert direct["validation"]["accuracy"] == result["best"]["validation"]
    assert direct["test"] == RunFolder(tmp_path / f"search/trials/{result['test'][0]['trial']:04}").result()["test"]


def test_a_grid_of_folds_on_a_uri_equals_the_whole_run(tmp_path):
    search = small_search("grid", {"data.folds": 2, **SLOW}, seeds=[0])
    result = drive(search, (tmp_path / "search").as_uri(), perform, write_results)
    direct = run(search.experiment, tmp_path / "direct")
    assert [(row["corruption"], row["level"], row["accuracy"]) for row in result["tables"]["grid"]["rows"]] == [
        (row["corruption"], row["level"], pytest.approx(row["accuracy"])) for row in direct["robustness"]
    ]
    assert len({row["accuracy"] for row in direct["robustness"]}) > 1
    assert (tmp_path / "search" / "trials" / "0001" / "weights.safetensors").exists()


def test_a_trial_on_a_uri_carries_on_from_its_checkpoint(tmp_path):
    search, epochs = small_search("hyperparameters", {"train.epochs": 3}), []

    def cut_off(epoch, *_):
        if epoch == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        drive(search, tmp_path.as_uri(), lambda order: perform(order, cut_off))
    drive(search, tmp_path.as_uri(), lambda order: perform(order, lambda *news: epochs.append(news[::2])), most=1)
    assert epochs == [(3, False)]


def test_each_fold_of_a_winner_is_tested(tmp_path):
    search = small_search("hyperparameters", {"data.folds": 2}, trials=1, objective="loss")
    result = drive(search, tmp_path / "search", perform, write_results)
    direct = run(Experiment.load(tmp_path / "search" / "best.toml"), tmp_path / "direct")
    assert sum(row["test"] for row in result["test"]) / 2 == pytest.approx(direct["test"]["loss"])


def test_divergence_is_a_nan_trial(tmp_path):
    search = small_search("hyperparameters", {"train.optimizer": "sgd"}, space={"train.learning_rate": [1e38, 0.01]})
    trials = in_role(drive(search, tmp_path, perform).trials, "search")
    assert {trial.point["train.learning_rate"]: trial.status for trial in trials} == {1e38: "nan", 0.01: "finished"}
    assert "1 NaN" in live_table(search, trials, most_rows=1)


def test_one_class_under_the_worst_noise(tmp_path):
    objective = {"metric": "recall:left", "noise": "worst"}
    search = small_search("hyperparameters", {"evaluate.suite": "paper"}, trials=1, objective=objective)
    search = search.model_copy(update={"space": {"train.learning_rate": [1e-4]}})
    (trial, _) = drive(search, tmp_path, perform).trials
    arrays = RunFolder(tmp_path / "trials/0001").read_arrays("scores.npz")
    recalls = (arrays["log_probabilities"][1:, arrays["label"] == 0].argmax(axis=2) == 0).mean(axis=1)
    assert trial.score == pytest.approx(recalls.min())


def test_a_corruption_of_the_suite_has_a_breaking_point(tmp_path):
    space = {"corruption.dropout": {"low": 0, "high": 1}}
    search = small_search("breaking-point", {"evaluate.suite": "paper"}, objective={"metric": "accuracy"}, space=space)
    (row,) = drive(search, tmp_path, perform, write_results)["tables"]["breaking_points"]["rows"]
    assert row["holds_at"] < row["breaks_at"]
    assert row["validation score where it holds"] >= 0.9


def test_given_weights_are_not_trained_again(tmp_path):
    run(small_search("worst-case").experiment, tmp_path / "model")
    search = small_search("worst-case", {"model.weights": str(tmp_path / "model")}, trials=1)
    assert [trial.role for trial in drive(search, tmp_path / "search", perform).trials] == ["search", "test"]
    assert not list((tmp_path / "search").rglob("*.pt"))


def test_a_retrained_sweep_trains_at_each_point(tmp_path):
    drive(small_search("sensor", mode="retrained"), tmp_path, perform, write_results)
    assert len(list(tmp_path.rglob("weights.safetensors"))) == 2


def test_sensor_figures_match_what_the_stages_must_do(tmp_path):
    space = {"sensor.latency_us": [300], "sensor.dead_share": [0.5], "sensor.leak_rate_hz": [100]}
    changes = {"sensor.profile": "ideal", "sensor.leak_spread_decades": 0, "data.clips": 400}
    search = small_search("sensor", changes, mode="no-model", condition={}, space=space)
    coordinator = drive(search, tmp_path, perform)
    clean, late, dead, leaky = (trial.outcome.figures for trial in in_role(coordinator.trials, "search"))
    assert (clean["mean_rate_hz"], clean["noise_share"], clean["delay_p99_us"]) == (20_000, 0, 0)
    assert 20_000 < clean["peak_rate_hz"] < 50_000
    assert late["delay_p50_us"] == late["delay_p99_us"] == 300
    assert dead["lost_in_dead_pixels"] == pytest.approx(dead["lost_share"]) == pytest.approx(0.5, abs=0.1)
    # In a clip of one leak period, a pixel leaks once unless an event restarts it first. Half of them have 200 events.
    leaks = 96 + 96 * (1 - math.exp(-200 / 96)) / (200 / 96)
    assert leaky["noise_share"] == pytest.approx(leaks / (200 + leaks), abs=0.02)
    assert write_results(coordinator)["objective"] == "noise_share"
    assert not (tmp_path / "trials").exists()


def test_prepare_reads_the_data_and_writes_no_run(tmp_path, monkeypatch, capsys):
    (tmp_path / "small.toml").write_text(tomli_w.dumps(EXPERIMENT))
    monkeypatch.chdir(tmp_path)
    assert main(["prepare", "small.toml", "data.clips=20"]) == 0
    assert "small is ready" in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["small.toml"]


def test_a_worker_imports_no_torch_before_it_has_its_environment():
    check = "import sys, neuroev.tune.entry; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], env=os.environ).returncode == 0


def write_clips(folder, first_seed=0):
    """Tables, which state no sensor size. Only a test file reaches the last column."""
    for split, count in ("train", 20), ("val", 4), ("test", 100):
        for clip in range(2 if split == "test" else count):
            events = half_clip(clip % 2, first_seed + 100 * count + clip)
            keep = (events.x < 15) | ((split == "test") & (np.cumsum(events.x == 15) <= 1))
            neuroev.write(events[keep], folder / split / str(clip % 2) / f"{clip}.csv")
    return {"data.kind": "folder", "data.root": str(folder)}


def as_manifest(folder, box=None):
    write_clips(folder)
    names = sorted(path.relative_to(folder) for path in folder.rglob("*.csv"))
    rows = [f"{name},0,10,{name.parts[1]},{name.parts[0]},{box or ',,,'}" for name in names]
    (folder / "manifest.csv").write_text("\n".join(["file,start_ms,end_ms,label,split,x,y,w,h", *rows]))
    return {"data.kind": "manifest", "data.root": str(folder)}


def as_scaled_boxes(folder):
    return as_manifest(folder, box="0,0,15,12") | {"data.placement": "scale", "data.scale_px": 8}


@pytest.mark.parametrize("write", [write_clips, as_manifest, as_scaled_boxes])
def test_the_winner_is_tested_at_the_inferred_size_that_it_was_trained_on(tmp_path, monkeypatch, write):
    monkeypatch.setenv("NEUROEV_CACHE", str(tmp_path / "cache"))
    search = small_search("hyperparameters", write(tmp_path / "clips"), trials=1)
    assert [trial.status for trial in drive(search, tmp_path / "out", perform).trials] == ["finished"] * 2
    assert RunFolder(tmp_path / "out/trials/0002").config()["data"]["size"] == [15, 12]


def test_best_toml_keeps_the_inferred_size_of_the_weights_that_it_names(tmp_path):
    search = small_search("worst-case", write_clips(tmp_path / "clips"), trials=1)
    drive(search, tmp_path / "out", perform, write_results)
    direct = run(Experiment.load(tmp_path / "out/best.toml"), tmp_path / "direct")
    assert direct["test"] == RunFolder(tmp_path / "out/trials/0003").result()["test"]


def test_trials_on_changed_recordings_are_not_ranked_with_the_others(tmp_path):
    search = small_search("hyperparameters", write_clips(tmp_path / "clips") | {"evaluate.split": "validation"})
    drive(search, tmp_path / "out", perform, most=1)
    write_clips(tmp_path / "clips", first_seed=50)
    worker._open_data._kept.clear()
    trials = drive(search, tmp_path / "out", perform).trials
    assert [trial.status for trial in trials] == ["finished", "failed", "failed"]
    assert "recordings differ" in trials[1].outcome.error


def test_changed_recordings_are_still_noticed_once_a_data_setting_has_been_added():
    class Later(Halves):
        added: int = 3

        @classmethod
        def kind(cls):
            return Halves.kind()

    experiment = small_search("hyperparameters").experiment
    today, later, changed = (
        worker._request(experiment.model_copy(update={"data": data})) for data in (Halves(), Later(), Later(added=4))
    )
    assert today == later != changed


def test_one_fold_alone_is_counted_as_itself(tmp_path):
    experiment = small_search("grid", {"data.clips": 41, "data.folds": 2, "train.epochs": 1}).experiment
    counts = [
        {"train": len(train), "validation": len(validation), "test": 6}
        for train, validation in open_corpus(experiment.data, with_test=True).splits.folds
    ]
    assert counts[0] != counts[1]
    second = experiment.replace({"train.fold": 2})
    assert run(second, tmp_path)["samples"] == prepare(second) == counts[1]

import csv
import json
import shutil
import signal
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import timm
import tomli_w
import torch

import neuroev
from neuroev import InputError
from neuroev.experiment import run
from neuroev.experiment.folder import RunFolder
from neuroev.training.hardware import Hardware
from neuroev.training.loop import Trainer
from tests import tiny
from tests.tiny import tiny_experiment

LINEAR = {"model.kind": "tests.tiny:LinearNet"}


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def stop_after(epoch):
    def on_epoch(metrics):
        if metrics["epoch"] == epoch:
            raise KeyboardInterrupt

    return on_epoch


def test_a_run_learns_and_leaves_a_whole_folder(finished_run):
    result = json.loads((finished_run / "result.json").read_text())
    assert result["test"]["accuracy"] == 1
    assert {path.name for path in finished_run.glob("[!.]*")} == {
        *("config.toml", "provenance.json", "epochs.csv", "checkpoint.pt", "weights.safetensors"),
        *("predictions.csv", "scores.npz", "preview.npz", "mistakes.npz", "robustness.csv", "result.json"),
    }
    robustness = rows(finished_run / "robustness.csv")
    assert list(robustness[0])[:3] == ["corruption", "level", "accuracy"]
    assert len(robustness) == 21
    assert robustness[4]["detail"] == "up to 3 px in x and 0 px in y"
    assert len(rows(finished_run / "predictions.csv")) == result["samples"]["test"] == 6
    assert [row["epoch"] for row in rows(finished_run / "epochs.csv")] == ["1", "2", "3"]


def test_a_finished_run_is_returned_and_never_overwritten(finished_run):
    before = contents(finished_run)
    assert run(tiny_experiment({"evaluate.suite": "paper"}), finished_run)["test"]["accuracy"] == 1
    with pytest.raises(InputError, match="seed was 0, now 1"):
        run(tiny_experiment({"evaluate.suite": "paper", "seed": 1}), finished_run)
    assert contents(finished_run) == before


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    noisy = {"model.dropout": 0.3, "train.augment.shift": 0.2, "train.balance": "resample", "sensor": "davis346"}
    program = f"""
import os, signal
from neuroev.experiment import run
from tests.tiny import tiny_experiment
run(tiny_experiment({noisy}), {str(tmp_path / "killed")!r}, lambda metrics: os.kill(os.getpid(), signal.SIGKILL))
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    epochs = []
    run(tiny_experiment(noisy), tmp_path / "killed", lambda metrics: epochs.append(metrics["epoch"]))
    run(tiny_experiment(noisy), tmp_path / "unbroken")
    assert epochs == [2, 3]
    killed, unbroken = (tmp_path / name for name in ("killed", "unbroken"))
    assert (killed / "weights.safetensors").read_bytes() == (unbroken / "weights.safetensors").read_bytes()
    torch.testing.assert_close(
        *(torch.load(f / "checkpoint.pt")["network"] for f in (killed, unbroken)), rtol=0, atol=0
    )


def test_workers_change_nothing_and_the_callers_random_state_is_kept(tmp_path):
    settings = LINEAR | {"model.arguments.dropout": 0.5, "train.augment.shift": 0.2, "train.epochs": 1}
    state = torch.get_rng_state()
    for workers in (0, 2):
        run(tiny_experiment(settings | {"train.workers": workers}), tmp_path / str(workers))
    assert (tmp_path / "0/weights.safetensors").read_bytes() == (tmp_path / "2/weights.safetensors").read_bytes()
    assert torch.equal(torch.get_rng_state(), state)


def test_a_second_writer_is_refused(tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(InputError, match="Another process"):
        run(tiny_experiment(LINEAR), tmp_path)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="other files"):
        run(tiny_experiment(LINEAR), tmp_path)


def test_changed_plug_in_code_is_not_resumed(tmp_path, monkeypatch):
    plugin = tmp_path / "my_net.py"
    plugin.write_text("from tests.tiny import LinearNet\n\nclass Net(LinearNet):\n    pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    experiment = tiny_experiment({"model.kind": "my_net:Net"})
    with pytest.raises(KeyboardInterrupt):
        run(experiment, tmp_path / "run", stop_after(1))
    plugin.write_text(plugin.read_text().replace("pass", "gain = 2"))
    with pytest.raises(InputError, match="change to the plug-in module my_net"):
        run(experiment, tmp_path / "run")


def test_changed_data_is_not_resumed(tmp_path, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        run(tiny_experiment(LINEAR), tmp_path, stop_after(1))
    original = tiny.half_clip
    monkeypatch.setattr(tiny, "half_clip", lambda label, seed: original(label, seed + 1000))
    with pytest.raises(InputError, match="change to the data"):
        run(tiny_experiment(LINEAR), tmp_path)


def test_a_checkpoint_that_holds_code_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    with pytest.raises(KeyboardInterrupt):
        run(tiny_experiment(LINEAR), tmp_path / "run", stop_after(1))
    torch.save({"network": Trap()}, tmp_path / "run/checkpoint.pt")
    with pytest.raises(InputError, match="not a checkpoint"):
        run(tiny_experiment(LINEAR), tmp_path / "run")
    assert not (tmp_path / "sprung").exists()


def test_with_weights_and_no_training_a_run_only_evaluates(finished_run, tmp_path):
    settings = {"model.weights": finished_run, "train.epochs": 0, "evaluate.suite": "paper", "seed": 5}
    result = run(tiny_experiment(settings), tmp_path)
    assert result["robustness"] == [
        row | {"in_training": None} for row in RunFolder(finished_run).result()["robustness"]
    ]
    assert not (tmp_path / "checkpoint.pt").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"model.est.bins": 5}, "does not fit"), ({"data.names": ["a", "b"]}, "classes"), ({"data.binning": 2}, "pixels")],
)
def test_weights_that_do_not_fit_are_refused(finished_run, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        run(tiny_experiment({"model.weights": finished_run, **change}), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_weights_that_cannot_be_downloaded_are_an_error(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(timm.models._builder, "load_pretrained", offline)
    with pytest.raises(InputError, match=r"Cannot load the pretrained weights 'test_resnet'.*no route"):
        run(tiny_experiment({"model.pretrained": True}), tmp_path)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a CUDA device is present")
def test_asking_for_cuda_without_one_is_an_error(tmp_path):
    with pytest.raises(InputError, match="0 CUDA devices"):
        run(tiny_experiment({"train.device": "cuda"}), tmp_path)


def test_a_nan_loss_stops_the_run(tmp_path):
    with pytest.raises(InputError, match="NaN"):
        run(tiny_experiment({"train.optimizer": "sgd", "train.learning_rate": 1e30}), tmp_path)
    assert not (tmp_path / "result.json").exists()


def test_early_stopping_keeps_the_best_epoch(tmp_path, monkeypatch):
    losses, validate = iter([3.0, 1.0, 2.0, 1.5, 0.1]), Trainer._validate
    monkeypatch.setattr(Trainer, "_validate", lambda self: validate(self) | {"validation_loss": next(losses)})

    def keep_second(metrics):
        if metrics["epoch"] == 2:
            shutil.copy(tmp_path / "run/weights.safetensors", tmp_path / "second")

    result = run(tiny_experiment(LINEAR | {"train.epochs": 5, "train.patience": 2}), tmp_path / "run", keep_second)
    assert (result["folds"][0]["best_epoch"], len(result["folds"][0]["epochs"])) == (2, 4)
    assert (tmp_path / "run/weights.safetensors").read_bytes() == (tmp_path / "second").read_bytes()


def test_folds_give_a_mean_and_a_spread_on_one_test_set(tmp_path):
    result = run(tiny_experiment(LINEAR | {"data.folds": 3, "train.epochs": 1, "train.learning_rate": 1e-4}), tmp_path)
    scores = RunFolder(tmp_path).read_arrays("scores.npz")
    correct = scores["log_probabilities"][0].argmax(axis=1) == scores["label"]
    accuracies = [correct[scores["fold"] == fold].mean() for fold in (1, 2, 3)]
    assert result["test"]["accuracy"] == pytest.approx(statistics.mean(accuracies))
    assert result["test"]["accuracy_std"] == pytest.approx(statistics.stdev(accuracies))
    assert len(np.unique(scores["sample"])) == 6
    assert (tmp_path / "fold-3/weights.safetensors").exists()


def test_the_validation_split_never_loads_a_test_sample(finished_run, tmp_path, monkeypatch):
    loaded, original = set(), tiny.half_clip
    monkeypatch.setattr(tiny, "half_clip", lambda label, seed: loaded.add(f"clip{seed}") or original(label, seed))
    result = run(tiny_experiment(LINEAR | {"evaluate.split": "validation"}), tmp_path)
    assert "test" not in result
    assert len(loaded) == 34
    assert loaded.isdisjoint(row["sample"] for row in rows(finished_run / "predictions.csv"))


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_plain_module_learns_with_each_optimizer(tmp_path, optimizer):
    settings = LINEAR | {"model.representation.kind": "tests.tiny:Counts", "train.optimizer": optimizer}
    assert run(tiny_experiment(settings | {"train.learning_rate": 0.02}), tmp_path)["test"]["accuracy"] == 1


def test_a_function_is_evaluated_with_no_training(tmp_path):
    result = run(tiny_experiment({"model.kind": "tests.tiny:share_in_each_half", "evaluate.suite": "paper"}), tmp_path)
    assert (result["test"]["accuracy"], result["test"]["loss"], result["cost"]["parameters"]) == (
        1,
        pytest.approx(0),
        0,
    )
    assert max(row["loss"] for row in result["robustness"]) > 0.01


def test_one_fold_alone_gives_the_weights_that_it_has_in_the_whole_run(tmp_path):
    folded = LINEAR | {"data.folds": 2, "train.epochs": 1}
    run(tiny_experiment(folded), tmp_path / "whole")
    run(tiny_experiment(folded | {"train.fold": 2}), tmp_path / "one")
    whole, one = (tmp_path / name / "weights.safetensors" for name in ("whole/fold-2", "one"))
    assert whole.read_bytes() == one.read_bytes()
    assert set(np.load(tmp_path / "one" / "scores.npz")["fold"]) == {2}


def test_robust_training_runs_under_every_suite_and_tells_seen_from_unseen(tmp_path):
    result = run(tiny_experiment(LINEAR | {"train.noise": "robust", "evaluate.suite": "all"}), tmp_path)
    exposure = {row["corruption"]: row["in_training"] for row in result["robustness"]}
    assert (exposure["background"], exposure["leak"], exposure["davis346"]) == ("seen", "unseen", "partly seen")
    assert all(row["accuracy_low"] <= row["accuracy"] <= row["accuracy_high"] for row in result["robustness"])
    assert {row["stress"] for row in result["robustness"] if row["corruption"] == "dead_pixels"} == {False, True}


@pytest.mark.parametrize("change", [{"data.split_seed": 1}, {"data.test_share": 0.4}])
def test_weights_are_not_scored_on_samples_that_shaped_them(finished_run, tmp_path, change):
    with pytest.raises(InputError, match="inflate"):
        run(tiny_experiment({"model.weights": finished_run, "train.epochs": 0, **change}), tmp_path)


def test_tuned_weights_remember_what_their_starting_weights_met(finished_run, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        original = tiny.half_clip
        patch.setattr(tiny, "half_clip", lambda label, seed: original(label, seed + 1000))
        run(tiny_experiment({"model.weights": finished_run, "train.epochs": 1}), tmp_path / "tuned")
    with pytest.raises(InputError, match="inflate"):
        run(tiny_experiment({"model.weights": tmp_path / "tuned", "data.split_seed": 1}), tmp_path / "again")


def test_a_finished_run_is_not_passed_off_as_one_on_changed_files(tmp_path):
    for clip in range(20):
        neuroev.write(tiny.half_clip(clip % 2, clip), tmp_path / f"clips/{clip % 2}/{clip}.npz")
    experiment = tiny_experiment(LINEAR | {"data.kind": "folder", "data.root": tmp_path / "clips", "train.epochs": 1})
    result = run(experiment, tmp_path / "run")
    assert run(experiment, tmp_path / "run") == result
    neuroev.write(tiny.half_clip(0, 99), tmp_path / "clips/0/0.npz")
    with pytest.raises(InputError, match="change to the data"):
        run(experiment, tmp_path / "run")
    shutil.rmtree(tmp_path / "clips")
    assert run(experiment, tmp_path / "run") == result


@pytest.mark.parametrize(("argument", "message"), [("width", "fails on samples"), ("num_classes", "each of 2 classes")])
def test_a_network_that_does_not_fit_the_data_is_refused_before_training(tmp_path, argument, message):
    with pytest.raises(InputError, match=message):
        run(tiny_experiment(LINEAR | {f"model.arguments.{argument}": 5}), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_bad_input_in_a_worker_is_one_message():
    class Faulty(list):
        def __getitem__(self, index):
            raise InputError("The file has gone.")

    with pytest.raises(InputError, match=r"^The file has gone\.$"):
        list(Hardware(torch.device("cpu"), torch.float32, workers=1).prefetch(Faulty([0])))


def test_the_experiments_own_camera_and_augmentation_count_as_seen(tmp_path):
    stages = {"leak": ("leak", "rate_hz"), "shift": ("shift", "fraction"), "dropout": ("dropout", "probability")}
    suite = {name: {"stage": {"kind": kind}, "vary": key, "levels": [0.1]} for name, (kind, key) in stages.items()}
    (tmp_path / "suite.toml").write_text(tomli_w.dumps({"corruptions": suite}))
    settings = {"sensor": "davis346", "train.augment.shift": 0.05, "evaluate.suite": str(tmp_path / "suite.toml")}
    rows = run(tiny_experiment(LINEAR | settings), tmp_path / "run")["robustness"][1:]
    assert [row["in_training"] for row in rows] == ["seen", "partly seen", "unseen"]


def test_mixup_on_raw_events_is_refused_before_the_folder_is_made(tmp_path):
    with pytest.raises(InputError, match="mixup"):
        run(tiny_experiment({"train.mixup": 0.5}), tmp_path / "run")
    assert not (tmp_path / "run").exists()

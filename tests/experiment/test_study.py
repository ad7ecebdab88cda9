"""The study's findings, on made-up scores."""

import importlib.util
import sys
from pathlib import Path

import numpy as np
import pytest

from neuroev.experiment.folder import RESULT, SCORES, RunFolder
from neuroev.experiment.runner import run_with_progress
from tests.tiny import tiny_experiment

CONDITIONS = {"clean": None, "dropout": "seen", **{f"effect{n}": "unseen" for n in range(7)}}
SAMPLES = 20


@pytest.fixture
def study():
    spec = importlib.util.spec_from_file_location("study", Path(__file__).parents[2] / "experiments/study.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def made_up(path, wrong):
    """A run that gets `wrong[name]` samples wrong under each named condition."""
    folder = RunFolder(path)
    folder.write_arrays(SCORES, hits=[1.0 * (np.arange(SAMPLES) >= wrong.get(name, 0)) for name in CONDITIONS])
    rows = [{"corruption": name, "in_training": exposure} for name, exposure in CONDITIONS.items()]
    folder.write_json(RESULT, {"robustness": rows})
    return path


def test_the_gain_is_on_the_conditions_that_validation_chose(study, tmp_path, capsys):
    validation = made_up(tmp_path / "validation", {"dropout": 9, "effect3": 5})
    clean = made_up(tmp_path / "clean", {"dropout": 10, "effect3": 6, "effect0": 20})
    study.print_gain("net", [validation], [clean], [made_up(tmp_path / "robust", {"effect3": 2})])
    assert capsys.readouterr().out.splitlines() == [
        "net, 2 hardest conditions (all): error 40.0%, robust 5.0%",
        "net, 1 hardest conditions (seen): error 50.0%, robust 0.0%",
        "net, 1 hardest conditions (unseen): error 30.0%, robust 10.0%",
    ]


def test_the_vit_is_compared_with_every_resnet_seed(study, tmp_path, monkeypatch, capsys):
    def scored(out, model, noise, seed=0):
        return made_up(out / f"{model}-{noise}-{seed}", {"dropout": 2 * seed + 4 if model == "resnet34" else 1})

    for name in ("copy_first", "write_report", "export_report", "results_table"):
        monkeypatch.setattr(study, name, lambda *_: None)
    monkeypatch.setattr(study, "train_and_score", scored)
    monkeypatch.setattr(study, "score_on_many", scored)
    monkeypatch.setattr(study, "score_on_validation", lambda trained: trained)
    monkeypatch.setattr(sys, "argv", ["study.py", "data", "--seeds", "3", "--out", str(tmp_path)])
    study.main()
    printed = capsys.readouterr().out
    for seed, lost in enumerate(("20.0%", "30.0%", "40.0%")):
        assert f"`paper`: vit-none-0 loses 5.0%, resnet34-none-{seed} {lost}" in printed


@pytest.mark.parametrize(("seeds", "message"), [("1", "holds no <digit>/*.bin"), ("0", "--seeds must be at least 1")])
def test_bad_input_is_a_message_and_exit_code_2(study, tmp_path, monkeypatch, capsys, seeds, message):
    monkeypatch.setattr(sys, "argv", ["study.py", str(tmp_path), "--seeds", seeds, "--out", str(tmp_path / "out")])
    with pytest.raises(SystemExit, match="2"):
        study.main()
    assert message in capsys.readouterr().err


def test_progress_goes_to_stderr(tmp_path, capsys):
    for _ in range(2):
        run_with_progress(tiny_experiment({"model.kind": "tests.tiny:LinearNet", "train.epochs": 2}), tmp_path / "a")
    printed = capsys.readouterr()
    starts = [line.split()[:2] for line in printed.err.splitlines()]
    assert (printed.out, starts) == ("", [["a:", "starting"], ["epoch", "1"], ["epoch", "2"], ["a:", "finished"]])

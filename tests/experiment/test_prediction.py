import json

import numpy as np
import pytest

import neuroev
from neuroev import Events, InputError
from neuroev.cli import main
from neuroev.errors import InputWarning
from neuroev.experiment import Predictor, predict, run
from neuroev.experiment.folder import RunFolder
from tests.samples import random_events
from tests.tiny import DURATION_US, SIZE, half_clip, tiny_experiment

# Left, left, silence, right.
LONG = Events.join([half_clip(0, 100), half_clip(0, 101, DURATION_US), half_clip(1, 102, 3 * DURATION_US)])


@pytest.fixture(scope="module")
def predictor(finished_run):
    return Predictor.load(finished_run)


def test_it_answers_as_the_run_did(predictor, finished_run):
    scores = RunFolder(finished_run).read_arrays("scores.npz")
    found = predictor(half_clip(scores["label"][0], int(scores["sample"][0].removeprefix("clip"))))
    np.testing.assert_allclose(list(found.probabilities.values()), np.exp(scores["log_probabilities"][0, 0]), atol=0.01)


def test_windows_follow_a_long_recording_and_silence_is_nothing(predictor):
    found = list(predictor.windows(LONG.chunks(37), stride_us=DURATION_US))
    assert [(p.start_us, p.label) for p in found] == [(0, "left"), (10_000, "left"), (20_000, None), (30_000, "right")]


def test_an_unsure_answer_is_nothing(finished_run):
    assert Predictor.load(finished_run, min_confidence=1)(random_events(200, *SIZE, DURATION_US)).label is None


def test_a_recording_of_about_a_samples_length_gets_one_answer(finished_run, tmp_path):
    neuroev.write(half_clip(1, 100).window(0, 12_000), tmp_path / "clip.npz")
    assert [found.label for found in predict(finished_run, tmp_path / "clip.npz")] == ["right"]


def test_the_command_prints_a_line_per_window(finished_run, tmp_path, capsys):
    neuroev.write(LONG, tmp_path / "long.h5")
    assert main(["predict", str(finished_run), str(tmp_path / "long.h5"), "--stride-ms", "10", "--json"]) == 0
    labels = [json.loads(line)["label"] for line in capsys.readouterr().out.splitlines()]
    assert labels == ["left", "left", None, "right"]


def test_a_file_is_read_with_the_options_of_the_training_files(tmp_path):
    for clip in range(8):
        neuroev.write(half_clip(clip % 2, clip), tmp_path / f"clips/{clip % 2}/{clip}.dat")
    cut = tmp_path / "clips/1/1.dat"
    cut.write_bytes(cut.read_bytes()[:-3])
    data = {"kind": "folder", "root": tmp_path / "clips", "allow_cut": True, "reorder_us": 5}
    run(tiny_experiment({"model.kind": "tests.tiny:share_in_each_half", "data": data}), tmp_path / "run")
    predictor = Predictor.load(tmp_path / "run", allow_plugins=True)
    assert predictor.reading == {"allow_cut": True, "reorder_us": 5}
    with pytest.warns(InputWarning), predictor.open(cut) as stream:
        assert [found.label for found in predictor.windows(stream)] == ["1"]


def test_another_sensor_size_is_refused(predictor, finished_run, tmp_path):
    smaller = random_events(10, width=8, height=8)
    neuroev.write(smaller, tmp_path / "small.npz")
    for attempt in (lambda: predictor(smaller), lambda: predict(finished_run, tmp_path / "small.npz")):
        with pytest.raises(InputError, match=r"\(8, 8\) pixels, but the model was trained on \(16, 12\)"):
            attempt()


def test_a_runs_plug_in_is_imported_only_on_request(tmp_path):
    run(tiny_experiment({"model.kind": "tests.tiny:share_in_each_half"}), tmp_path)
    with pytest.raises(InputError, match="allow_plugins"):
        Predictor.load(tmp_path)
    assert Predictor.load(tmp_path, allow_plugins=True)(half_clip(0, 1)).label == "left"


def test_only_a_spiking_model_runs_in_steps(predictor):
    with pytest.raises(InputError, match="Only a spiking model"):
        list(predictor.steps(LONG))


def test_a_spiking_run_steps_exports_and_reports_its_cost(tmp_path, capsys):
    spiking = {"model": {"kind": "plif", "steps": 4, "channels": [8], "hidden_units": 32}, "train.learning_rate": 0.01}
    result = run(
        tiny_experiment(spiking | {"evaluate.suite": "paper", "train.min_steps_per_epoch": 50}), tmp_path / "run"
    )
    assert result["over_time"]["accuracy"][-1] == result["test"]["accuracy"] == 1
    assert len({row["synaptic_ops"] for row in result["robustness"]}) > 1

    steps = list(Predictor.load(tmp_path / "run").steps(LONG.chunks(50)))
    assert [step.end_us for step in steps] == list(range(2500, 40_001, 2500))
    assert [steps[n].label for n in (3, 7, 11, 15)] == ["left", "left", None, "right"]

    assert main(["export", str(tmp_path / "run"), str(tmp_path / "net.nir")]) == 0
    assert (tmp_path / "net.nir").stat().st_size
    assert main(["report", str(tmp_path / "run"), "--out", str(tmp_path / "report.html")]) == 0
    assert "Accuracy against time seen" in (tmp_path / "report.html").read_text(encoding="utf-8")

"""A later version's new setting is played by taking one out of a stored run."""

import json

import pytest
import tomli_w

from neuroev import InputError
from neuroev.experiment import run
from neuroev.experiment.comparing import keys_at_default, with_added_settings
from neuroev.experiment.folder import AT_DEFAULT, RunFolder
from neuroev.report.runs import load_runs
from tests.tiny import tiny_experiment

SETTINGS = {
    "model.kind": "tests.tiny:LinearNet",
    "train.epochs": 2,
    "denoisers": [{"kind": "dead_pixels", "share": 0.01}],
}


def as_from_an_earlier_version(path):
    folder = RunFolder(path)
    config, provenance = folder.config(), folder.read_json("provenance.json")
    del config["train"]["mixup"], config["evaluate"]["cost"], config["model"]["arguments"]
    del config["denoisers"][0]["row_share"], provenance[AT_DEFAULT]
    (path / "config.toml").write_text(tomli_w.dumps(config))
    (path / "provenance.json").write_text(json.dumps(provenance))


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    path = tmp_path_factory.mktemp("earlier")
    run(tiny_experiment(SETTINGS), path)
    as_from_an_earlier_version(path)
    return path


def test_an_added_setting_at_its_default_is_no_change(earlier):
    assert run(tiny_experiment(SETTINGS), earlier) == RunFolder(earlier).result()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train.mixup": 0.5}, r"\(train.mixup was None, now 0.5\)"),
        ({"evaluate.cost.mac_pj": 1}, "evaluate.cost.mac_pj was None, now 1"),
        ({"denoisers": [{"kind": "dead_pixels", "share": 0.01, "row_share": 0.5}]}, "denoisers was"),
        ({"denoisers": []}, "denoisers was"),
        ({"sensor": "ideal"}, r"sensor\..* was None"),
    ],
)
def test_any_other_value_is_a_change(earlier, change, message):
    with pytest.raises(InputError, match=message):
        run(tiny_experiment(SETTINGS | change), earlier)


def test_a_killed_run_from_an_earlier_version_resumes(earlier, tmp_path):
    def kill(metrics):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(tiny_experiment(SETTINGS), tmp_path, kill)
    as_from_an_earlier_version(tmp_path)
    assert run(tiny_experiment(SETTINGS), tmp_path)["test"] == RunFolder(earlier).result()["test"]


def test_a_report_pools_seeds_across_versions(earlier, tmp_path):
    run(tiny_experiment(SETTINGS | {"seed": 1}), tmp_path / "later")
    run(tiny_experiment(SETTINGS | {"seed": 2, "train.mixup": 0.5}), tmp_path / "mixed")
    runs = load_runs([earlier, tmp_path / "later", tmp_path / "mixed"])
    assert {each.label: each.training_seeds for each in runs} == {"tiny train.mixup=0.0": 2, "tiny train.mixup=0.5": 1}


def test_another_kinds_defaults_are_not_taken():
    older, newer = tiny_experiment(SETTINGS).to_table(), tiny_experiment({"model.kind": "plif"})
    assert with_added_settings(older, newer.to_table(), set(keys_at_default(newer))) == older

import socket
import sys

import pytest

from neuroev import InputError
from neuroev.cli import main
from neuroev.files import presets
from neuroev.tune import Search, run
from neuroev.tune.nodes import Node, fit
from neuroev.tune.search import Resources
from neuroev.tune.space import values_of
from neuroev.tune.trials import Proposal
from tests.tune.plugins import small_search


@pytest.mark.parametrize("name", presets("searches"))
def test_presets_load(name):
    search = Search.load(name)
    assert search.kind() == (name if name in Search.built_in else "hyperparameters")


def test_each_kind_has_a_preset():
    assert Search.built_in.keys() <= presets("searches").keys()


def test_the_papers_study_is_ten_trials_of_three_epochs():
    search = Search.load("gen1-learning-rate")
    assert (search.trials, search.experiment.train.epochs, search.stops_early_after) == (10, 3, None)


def test_overrides_reach_the_search_or_its_experiment():
    search = Search.load("hyperparameters", {"trials": 3, "seed": 4, "objective.noise": "worst", "train.batch_size": 4})
    assert (search.trials, search.experiment.seed, search.experiment.train.batch_size) == (3, 4, 4)
    assert str(search.objective) == "worst balanced_accuracy in noise"
    assert list(search.space) == ["train.learning_rate", "train.weight_decay"]


@pytest.mark.parametrize("change", [{"experiment": "nmnist-resnet34"}, {"data.kind": "nmnist"}])
def test_a_preset_moves_to_other_data(change):
    experiment = Search.load("worst-case", {**change, "data.root": "somewhere"}).experiment
    assert (experiment.data.kind(), experiment.sensor.name) == ("nmnist", "davis346")


def test_a_file_extends_a_preset_and_finds_its_experiment_beside_it(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "example"\nseed = 9')
    (tmp_path / "mine.toml").write_text(
        'extends = "hyperparameters"\nexperiment = "base.toml"\n[space]\ntrain.momentum = { low = 0.5, high = 0.9 }'
    )
    search = Search.load(tmp_path / "mine.toml")
    assert (search.name, search.experiment.seed, list(search.space)) == ("mine", 9, ["train.momentum"])


def test_the_field_decides_whether_a_range_is_of_whole_numbers():
    span = {"low": 0, "high": 3, "steps": 3}
    space = small_search("sensor", space={"sensor.refractory_us": span, "sensor.latency_us": span}).space
    assert [values_of(dimension) for dimension in space.values()] == [[0, 2, 3], [0, 1.5, 3]]


def test_another_camera_brings_its_own_figures_and_keeps_the_light():
    search = small_search("worst-case", {"sensor.lux": 7}, space={"sensor.profile": ["imx636"]})
    sensor = search.experiment_of(Proposal(point={"sensor.profile": "imx636"})).sensor
    assert (sensor.name, sensor.width, sensor.lux) == ("imx636", 1280, 7)


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("hyperparameters", {"space": {}}, "names no field"),
        ("hyperparameters", {"space": {"train.lerning_rate": [1]}}, "Did you mean 'learning_rate'"),
        ("hyperparameters", {"space": {"train.momentum": {"low": 0.5, "high": 0.5}}}, "momentum: the range .* empty"),
        ("hyperparameters", {"space": {"train.momentum": []}}, "one or more values"),
        ("hyperparameters", {"space": {"train.momentum": {"low": 0, "high": 1, "log": True}}}, "above 0"),
        ("hyperparameters", {"space": {"train.momentum": {"low": 0.5, "high": 2}}}, "cannot be 2"),
        ("hyperparameters", {"space": {"data.split_seed": [1, 2]}}, "same samples"),
        ("hyperparameters", {"space": {"evaluate.split": ["test"]}}, "same samples"),
        ("hyperparameters", {"space": {"data": [{"clips": 40}, {"split_seed": 2}]}}, "data.split_seed cannot vary"),
        ("hyperparameters", {"space": {"data.session_pattern": ["a", "b"]}}, "same samples"),
        ("grid", {"space": {"evaluate": [{"split": "test"}]}}, "evaluate.split cannot vary"),
        ("grid", {"space": {"sensor": ["imx636"], "sensor.lux": [1, 2]}}, "sensor.lux lies inside sensor"),
        ("grid", {"space": {"train.epochs": [1, 2], "train": [{"mixup": 1}]}}, "train.epochs lies inside train"),
        ("hyperparameters", {"objective": "acuracy"}, "Did you mean 'accuracy'"),
        ("hyperparameters", {"objective": "noise_share"}, "only a sensor search"),
        ("hyperparameters", {"objective": {"noise": "mean"}}, "has none"),
        ("hyperparameters", {"trails": 3}, "Did you mean 'trials'"),
        ("hyperparameters", {"trials": 0}, "trials"),
        ("hyperparameters", {"resources": {"gpus": 1.5}}, "whole ones"),
        ("hyperparameters", {"kind": "gird"}, "Did you mean 'grid'"),
        ("worst-case", {"space": {"train.epochs": [1]}}, "varies keys under"),
        ("sensor", {"condition": {"lucks": 1}}, "lucks"),
        ("sensor", {"mode": "no-model", "objective": "accuracy"}, "without a model"),
        ("breaking-point", {"space": {"sensor.lux": [1, 2]}}, "must be a range"),
        ("breaking-point", {"space": {"corruption.fog": {"low": 0, "high": 1}}}, "no corruption 'fog'"),
    ],
)
def test_bad_settings_are_named(kind, changes, message):
    with pytest.raises(InputError, match=message):
        small_search(kind, changes)


def test_a_class_that_the_data_lacks_is_refused_before_the_folder_is_made(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'left'"):
        run(small_search("hyperparameters", objective="recall:lft"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_address_where_nothing_listens_is_refused(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Ray cluster answers"):
            run(small_search("grid"), tmp_path, f"127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize("address", ["", "127.0.0.1", "127.0.0.1:port", "ray://127.0.0.1:10001"])
def test_a_malformed_address_is_refused(tmp_path, address):
    with pytest.raises(InputError, match="HOST:PORT"):
        run(small_search("grid"), tmp_path, address)


def test_missing_ray_names_the_extra(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert main(["tune", "grid", "--out", str(tmp_path)]) == 2
    assert "neuroev[tune]" in capsys.readouterr().err


def test_resources_are_counted_node_by_node():
    nodes = [Node("a", "a", cpus=8, gpus=2), Node("b", "b", cpus=3, gpus=0)]
    assert fit(Resources(gpus=0.4), nodes, True).concurrent == 4
    assert fit(Resources(), nodes, True) == Resources(gpus=1, concurrent=2)
    assert fit(Resources(cpus=0.1), nodes, False) == Resources(cpus=0.1, gpus=0, concurrent=110)
    with pytest.raises(InputError, match="no node has"):
        fit(Resources(cpus=9), nodes, False)

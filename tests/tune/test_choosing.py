"""What each kind proposes and concludes, on made-up scores."""

import csv
import json
import math
import pickle
import statistics

import pytest

from neuroev import InputError
from neuroev.experiment import Predictor
from neuroev.report import write_report
from neuroev.tune import sensor_figures
from neuroev.tune.results import write_results
from neuroev.tune.trials import Outcome, in_role
from tests.tune.driving import drive, scored
from tests.tune.plugins import EXPERIMENT, RATES, small_search

NAN = Outcome(status="nan", error="diverged")
FAILED = Outcome(status="failed", error="no disk")


def in_turn(*outcomes):
    return lambda order: outcomes[order.number - 1]


def splits_seen(coordinator):
    return [trial.proposal.split for trial in coordinator.trials]


def test_a_nan_or_failed_trial_never_wins(tmp_path):
    result = drive(
        small_search("hyperparameters"), tmp_path, in_turn(NAN, scored(0.7), FAILED, scored(0.6)), write_results
    )
    assert (result["best"]["trial"], result["best"]["validation"], result["test"][0]["test"]) == (2, 0.7, 0.6)
    assert result["counts"] == {"finished": 2, "stopped": 0, "nan": 1, "failed": 1}
    assert "no disk" in (tmp_path / "report.html").read_text()


def test_no_score_at_all_is_an_error_and_frees_the_folder(tmp_path):
    with pytest.raises(InputError, match=r"No trial .* 3 NaN.*diverged"):
        drive(small_search("hyperparameters"), tmp_path, lambda order: NAN, write_results)
    corrected = drive(small_search("hyperparameters", {"train.epochs": 1}), tmp_path, lambda order: scored(0.5))
    assert [trial.status for trial in corrected.trials] == ["finished"] * 4


@pytest.mark.parametrize("kind", ["hyperparameters", "sensor", "worst-case"])
def test_only_the_winner_meets_the_test_split_and_only_once(tmp_path, kind):
    splits = []

    def perform(order):
        splits.append(order.experiment["evaluate"]["split"])
        return scored(0.1 * order.number)

    for _ in range(2):
        drive(small_search(kind), tmp_path, perform, at_once=2)
    assert splits == ["validation"] * (len(splits) - 1) + ["test"]


def test_a_validation_search_never_meets_the_test_split(tmp_path):
    search = small_search("hyperparameters", {"evaluate.split": "validation"})
    assert drive(search, tmp_path, lambda order: scored(0.5), splits_seen) == ["validation"] * 3


def test_a_loss_is_lowered(tmp_path):
    search = small_search("hyperparameters", objective="loss")
    assert search.winner(drive(search, tmp_path, in_turn(*map(scored, [3, 1, 2, 0]))).trials).number == 2


def test_the_pareto_front_holds_what_nothing_beats(tmp_path):
    search = small_search("hyperparameters", trials=5, objective={"against": "energy_mj"})
    outcomes = [scored(score, energy_mj=mj) for score, mj in [(0.9, 5), (0.9, 4), (0.7, 4), (0.6, 1), (0.5, 2), (1, 1)]]
    result = drive(search, tmp_path, in_turn(*outcomes), write_results)
    assert [row["trial"] for row in result["tables"]["pareto"]["rows"]] == [2, 4]
    assert result["best"]["trial"] == 2
    assert search.stops_early_after is None


def test_a_small_space_is_tried_once_and_ends_the_search(tmp_path):
    search = small_search("hyperparameters", trials=20, space={"train.batch_size": [4, 8], "seed": [0, 1]})
    searched = in_role(drive(search, tmp_path, lambda order: scored(0.5)).trials, "search")
    assert sorted(tuple(trial.point.values()) for trial in searched) == [(4, 0), (4, 1), (8, 0), (8, 1)]


def test_values_that_do_not_go_together_fail_only_their_trial(tmp_path):
    space = {"sensor.hot_least_hz": [1, 500], "sensor.hot_most_hz": [100, 1000]}
    coordinator = drive(small_search("sensor", design="grid", space=space), tmp_path, lambda order: scored(0.5))
    assert [list(trial.point.values()) for trial in coordinator.trials if trial.status == "failed"] == [[500, 100]]


def test_a_resumed_search_repeats_nothing_and_ends_as_an_unbroken_one(tmp_path):
    search, performed = small_search("hyperparameters", trials=6), []

    def perform(order):
        performed.append(order.number)
        return scored(order.experiment["train"]["learning_rate"])

    unbroken = drive(search, tmp_path / "a", perform).trials
    performed.clear()
    drive(search, tmp_path / "b", perform, most=4)
    assert drive(search, tmp_path / "b", perform).trials == unbroken
    assert performed == [1, 2, 3, 4, 5, 6, 7]


def test_failed_trials_run_again_until_the_test_split_is_met(tmp_path):
    search = small_search("hyperparameters")
    drive(search, tmp_path, in_turn(FAILED, NAN), most=2)
    closed = drive(search, tmp_path, in_turn(scored(0.5), None, FAILED, scored(0.5))).trials
    assert [trial.status for trial in closed] == ["finished", "nan", "failed", "finished"]
    assert drive(search, tmp_path, pytest.fail).trials == closed


def test_a_folder_is_kept_from_other_searches(tmp_path):
    drive(small_search("hyperparameters"), tmp_path / "a", lambda order: scored(0.5), most=1)
    drive(small_search("hyperparameters", resources={"cpus": 2}), tmp_path / "a", lambda order: scored(0.5), most=1)
    with pytest.raises(InputError, match="trials was 3, now 4"):
        drive(small_search("hyperparameters", trials=4), tmp_path / "a", pytest.fail)
    with pytest.raises(InputError, match="holds other files"):
        drive(small_search("hyperparameters"), tmp_path, pytest.fail)
    (tmp_path / "a" / "search.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="Upgrade"):
        drive(small_search("hyperparameters"), tmp_path / "a", pytest.fail)


def test_a_search_from_before_a_setting_was_added_resumes_at_its_default(tmp_path):
    drive(small_search("hyperparameters"), tmp_path, lambda order: scored(0.5), most=1)
    stored = json.loads((tmp_path / "search.json").read_text())
    settings = stored["settings"]
    del settings["sampler_seed"], settings["space"]["train.learning_rate"]["steps"]
    del settings["experiments"]["small"]["train"]["mixup"], settings["experiments"]["small"]["evaluate"]["cost"]
    (tmp_path / "search.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=r"\(experiments.0.train.mixup was None, now 0.5\)"):
        drive(small_search("hyperparameters", {"train.mixup": 0.5}), tmp_path, pytest.fail)
    trials = drive(small_search("hyperparameters"), tmp_path, lambda order: scored(0.25)).trials
    assert [trial.score for trial in trials] == [0.5, 0.25, 0.25, 0.25]


def test_a_grid_does_not_resume_with_its_experiments_in_another_order(tmp_path):
    """Its trials would be put down to the other model."""
    first, second = (EXPERIMENT | {"name": name} for name in ("first", "second"))
    drive(small_search("grid", experiment=[first, second]), tmp_path, lambda order: scored(0.5), most=1)
    with pytest.raises(InputError, match="name was 'first', now 'second'"):
        drive(small_search("grid", experiment=[second, first]), tmp_path, pytest.fail)


def test_an_order_stays_small_whatever_the_data(tmp_path):
    orders = []
    for clips in (40, 1_000_000):
        search = small_search("hyperparameters", {"data.clips": clips})
        drive(search, tmp_path / f"{clips:07}", lambda order: orders.append(order) or NAN, most=1)
    small, large = (len(pickle.dumps(order)) for order in orders)
    assert large < small + 20 < 10_000


def test_a_grid_trains_each_model_once_and_is_won_on_validation_data(tmp_path):
    def perform(order):
        large = order.experiment["train"]["batch_size"] == 8
        if order.weights is None:
            return scored(0.9 if large else 0.8)
        (name,) = order.suite["corruptions"]
        value = (0.2 if large else 0.6) + 0.1 * order.experiment["seed"]
        shared = {"split": "test", "accuracy": value, "balanced_accuracy": value}
        rows = [{"corruption": "clean", "level": 0, **shared}, {"corruption": name, "level": 1, **shared}]
        return Outcome(status="finished", score=value, robustness=rows)

    search = small_search("grid", {"data.folds": 2}, space={"train.batch_size": [4, 8]})
    coordinator = drive(search, tmp_path, perform, at_once=3)
    assert [len(in_role(coordinator.trials, role)) for role in ("train", "search", "test")] == [8, 40, 0]
    assert write_results(coordinator)["best"]["point"]["train.batch_size"] == 8
    rows = list(csv.DictReader((tmp_path / "grid.csv").read_text().splitlines()))
    assert (len(rows), {row["runs"] for row in rows}, {row["split"] for row in rows}) == (12, {"4"}, {"test"})
    assert float(rows[0]["accuracy_std"]) == pytest.approx(statistics.stdev([0.6, 0.6, 0.7, 0.7]))


def test_a_cap_on_trials_is_told(tmp_path):
    search = small_search("sensor", trials=2, space={"sensor.latency_us": [1, 2, 3]})
    result = drive(search, tmp_path, lambda order: scored(0.5, mean_rate_hz=1), write_results)
    assert result["counts"]["finished"] == 4
    assert "trials=2 ended the search" in result["notes"][-1]


def test_sensor_changes_are_ranked_in_the_stated_condition(tmp_path):
    lights = []

    def perform(order):
        sensor = order.experiment["sensor"]
        lights.append(sensor["lux"])
        return scored({100: 0.5, 1: 0.4, 2: 0.8}[sensor["pixel"]["latency_us"]], mean_rate_hz=1)

    result = drive(small_search("sensor", space={"sensor.latency_us": [1, 2]}), tmp_path, perform, write_results)
    assert lights == [1000, 1, 1, 1, 1]
    assert [(row["change"], round(row["gain"], 6)) for row in result["tables"]["changes"]["rows"]] == [
        ("sensor.latency_us=2", 0.3),
        ("no change", 0),
        ("sensor.latency_us=1", -0.1),
    ]


@pytest.mark.parametrize("limit_lux", [0.02, 0.7, 31, 900])
@pytest.mark.parametrize("direction", [1, -1])
def test_bisection_needs_under_a_third_of_a_grids_evaluations(tmp_path, limit_lux, direction):
    space = {"sensor.lux": {"low": 0.01, "high": 1000, "log": True}}
    search = small_search("breaking-point", below=0.5, precision=1 / 32, space=space)

    def perform(order):
        return scored(1 / (1 + (limit_lux / order.experiment["sensor"]["lux"]) ** direction))

    (row,) = search.conclude(drive(search, tmp_path, perform).trials).tables[0].rows
    holds_at, breaks_at = (direction * math.log10(row[end] / limit_lux) for end in ("holds_at", "breaks_at"))
    assert breaks_at < 0 <= holds_at
    assert holds_at - breaks_at == pytest.approx(5 / 32, rel=1e-3)
    assert row["evaluations"] <= 33 / 3
    for end, side in (("interval_from", 1), ("interval_to", -1)):
        # 200 samples cannot tell a score within 0.069 of the limit from it.
        assert row[end] is None or side * direction * math.log(row[end] / limit_lux) > 4 * 0.069


@pytest.mark.parametrize(("score", "finding"), [(1, "holds at both ends"), (0, "breaks at both ends")])
def test_a_range_with_no_breaking_point_says_so(tmp_path, score, finding):
    result = drive(small_search("breaking-point"), tmp_path, lambda order: scored(score), write_results)
    assert finding in result["findings"][0]
    assert result["test"] == []


def test_worst_case_finds_worse_than_random_search(tmp_path):
    space = {f"sensor.{name}": {"low": 0, "high": 0.9} for name in ("dead_share", "loss_share", "hot_share")}

    def perform(order):
        sensor = order.experiment["sensor"]
        return scored((1 - sensor["pixel"]["dead_share"]) * (1 - sensor["link"]["loss_share"]))

    def worst(sampler, seed):
        search = small_search("worst-case", trials=10, space=space, sampler=sampler, sampler_seed=seed)
        return search.winner(drive(search, tmp_path / f"{sampler}{seed}", perform).trials).score

    ours, random = (statistics.fmean(worst(sampler, seed) for seed in range(3)) for sampler in ("gp", "random"))
    assert ours < random / 2


def test_names_stay_text_on_the_page(tmp_path):
    search = small_search("hyperparameters", name="<script>x</script>", space=RATES | {"name": ["<b>$x$"]})
    drive(search, tmp_path, lambda order: scored(0.5), write_results)
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page
    assert "<b>" not in page


def test_delays_are_paired_in_order_even_when_longer_than_the_gaps():
    from neuroev import Events

    def events(t, x):
        return Events(t=t, x=x, y=[0] * len(t), p=[1] * len(t), width=3, height=1, start_us=0, end_us=1000)

    before = events([0, 5, 10, 20, 30], [0, 1, 0, 0, 2])
    after = events([8, 100, 110, 125], [1, 0, 0, 0])
    assert sensor_figures.delays_us(before, after).tolist() == [100, 100, 105, 3]
    assert sensor_figures.delays_us(before, events([0], [1]), early_us=9).tolist() == [0]
    assert sensor_figures.delays_us(before, events([], [])).tolist() == []


def test_none_in_a_space_unsets_its_field(tmp_path):
    has_sensor = []

    def perform(order):
        has_sensor.append("sensor" in order.experiment)
        return scored(0.5 if has_sensor[-1] else 0.9)

    search = small_search("hyperparameters", {"sensor": "ideal"}, space={"sensor": [None, "davis346"]})
    result = drive(search, tmp_path, perform, write_results)
    assert (sorted(has_sensor), result["best"]["point"]) == ([False, False, True], {"sensor": None})


def test_only_a_searchs_own_wording_and_hardware_may_change(tmp_path):
    drive(small_search("hyperparameters", {"model.arguments.workers": 1}), tmp_path, lambda order: scored(0.5), most=1)
    free = {"model.arguments.workers": 1, "train.workers": 2, "description": "new", "retries": 5}
    drive(small_search("hyperparameters", free), tmp_path, lambda order: scored(0.5), most=1)
    with pytest.raises(InputError, match=r"model\.arguments\.workers was 1, now 2"):
        drive(small_search("hyperparameters", {"model.arguments.workers": 2}), tmp_path, pytest.fail)


def test_a_grid_resumed_with_its_space_in_another_order_keeps_each_models_seeds_together(tmp_path):
    space = {"train.batch_size": [4], "train.momentum": [0.5]}
    for keys, most in ((space, 1), (reversed(space), None)):
        search = small_search("grid", space={key: space[key] for key in keys})
        trials = drive(search, tmp_path, lambda order: scored(0.25 * order.number), most=most).trials
    assert "0.375 as the mean of 2 runs" in search.conclude(trials).sentences[0]


@pytest.mark.parametrize("use", [lambda path: write_report([path], path / "page.html"), Predictor.load])
def test_a_search_given_as_a_run_is_explained(tmp_path, use):
    drive(small_search("hyperparameters"), tmp_path, lambda order: scored(0.5), write_results)
    with pytest.raises(InputError, match=r"holds a search, not a run.*trials"):
        use(tmp_path)

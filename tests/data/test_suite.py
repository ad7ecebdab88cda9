from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from neuroev import InputError
from neuroev.data import Sample
from neuroev.data.augment import Augment
from neuroev.data.fitting import Fit
from neuroev.data.pipeline import Pipeline
from neuroev.data.suite import Condition, Suite
from neuroev.data.training_noise import TrainingNoise, robust_effects
from neuroev.sensors import ActivityFilter, BackgroundActivity, Dropout, Sensor
from neuroev.sensors.profile import Profile
from tests.samples import random_events

PIPELINE = Pipeline(Sensor(), Fit((32, 24)), (), Augment(), noise_seed=0)
CONDITIONS = {(c.corruption, c.level): c for c in Suite.load("paper").conditions()}


def corrupted(name, *condition):
    sample = Sample(name, 0, partial(random_events, 2000, duration_us=10**9))
    return PIPELINE.corrupted(PIPELINE.sensed(sample), CONDITIONS[condition])


def test_the_paper_suite_is_each_corruption_at_four_levels():
    names = ["shift_x", "shift_y", "shift_xy", "dropout", "polarity_flip"]
    assert list(CONDITIONS) == [("clean", 0)] + [(name, level) for name in names for level in (0.05, 0.1, 0.15, 0.2)]


def test_noise_repeats_for_a_sample_and_differs_between_samples():
    assert corrupted("a", "dropout", 0.1) == corrupted("a", "dropout", 0.1) != corrupted("b", "dropout", 0.1)


def test_what_is_lost_at_one_level_is_lost_at_the_next():
    mild, severe = corrupted("a", "dropout", 0.1), corrupted("a", "dropout", 0.2)
    assert len(severe) < len(mild)
    assert np.isin(severe.t, mild.t).all()


def test_a_level_out_of_range_is_named(tmp_path):
    path = tmp_path / "suite.toml"
    path.write_text('[corruptions.loss]\nstage = { kind = "dropout" }\nvary = "probability"\nlevels = [0.5, 5]')
    with pytest.raises(InputError, match=r"corruptions\.loss\.probability: should be less than or equal to 1"):
        Suite.load(path)


def test_all_is_the_physical_suite_and_the_papers():
    physical, paper, both = (Suite.load(name).corruptions for name in ("physical", "paper", "all"))
    assert both == physical | paper
    assert sum(len(effect.levels) == 5 for effect in physical.values()) >= 12


def test_a_camera_condition_adds_nothing_to_its_own_recordings():
    day, night = (c for c in Suite.load("physical").conditions(Profile.load("dvs128")) if c.corruption == "dvs128")
    assert not day.sensor.stages
    assert night.sensor.stages


def test_robust_training_meets_every_seen_effect_and_no_held_out_one():
    noise = TrainingNoise(effects=robust_effects())
    drawn = [[*sensors.before_cut.stages, *sensors.after_cut.stages] for sensors in map(noise.draw, range(1000))]
    met = {stage.kind() for stages in drawn for stage in stages}
    effects = [effect for effect in Suite.load("all").corruptions.values() if effect.stage]
    assert met == {effect.stage["kind"] for effect in effects if not effect.held_out}
    assert sum(effect.stage["kind"] not in noise.kinds() for effect in effects if effect.stage) >= 4
    assert 150 < sum(not stages for stages in drawn) < 250


def test_training_noise_is_fresh_for_each_seed_and_spares_evaluation():
    pipeline = replace(PIPELINE, training_noise=TrainingNoise(stages=[Dropout(probability=0.5)]))
    sample = Sample("a", 0, partial(random_events, 2000))
    first, again, second = (pipeline.for_training(sample, seed) for seed in (1, 1, 2))
    assert first == again != second
    assert 900 < len(first) < 1100
    assert pipeline.corrupted(pipeline.sensed(sample), CONDITIONS["clean", 0]) == sample.load()


def test_denoisers_come_after_the_noise():
    noise = Condition("noise", 1, "", Sensor([BackgroundActivity(rate_hz=5)]), physical=True)
    sample = Sample("a", 0, partial(random_events, 0))
    filtered = replace(PIPELINE, denoisers=Sensor([ActivityFilter(window_us=1000)]))
    noisy, denoised = (pipeline.corrupted(pipeline.sensed(sample), noise) for pipeline in (PIPELINE, filtered))
    assert len(denoised) < len(noisy) / 10


def test_a_suite_can_leave_out_what_it_includes(tmp_path):
    (tmp_path / "mine.toml").write_text('include = ["paper"]\nexclude = ["shift_x", "shift_y"]')
    assert list(Suite.load(tmp_path / "mine.toml").corruptions) == ["shift_xy", "dropout", "polarity_flip"]
    (tmp_path / "mine.toml").write_text('include = ["paper"]\nexclude = ["dropuot"]')
    with pytest.raises(InputError, match="Did you mean 'dropout'"):
        Suite.load(tmp_path / "mine.toml")

from functools import partial

import numpy as np
import pytest
import torch

from neuroev.data import Sample
from neuroev.data.augment import Augment
from neuroev.data.fitting import Fit
from neuroev.data.pipeline import Pipeline
from neuroev.data.suite import CLEAN_CONDITION, Condition, Suite
from neuroev.representations.inputs import Frames
from neuroev.sensors import Dropout, Sensor
from neuroev.training.evaluation import log_probabilities
from neuroev.training.hardware import Hardware
from tests.samples import random_events


class CountsPolarities(torch.nn.Module):
    calls = 0

    def forward(self, frames):
        self.calls += 1
        return frames.float().sum(dim=(1, 3, 4))


def score(network, conditions, cut=None, on_device=False):
    samples = [Sample(f"clip{n}", 0, partial(random_events, 500, seed=n), cut=cut) for n in range(3)]
    pipeline = Pipeline(Sensor(), Fit((32, 24)), [Frames(bins=2)], Augment(), 0, on_device=on_device)
    return log_probabilities(network, samples, pipeline, conditions, Hardware(torch.device("cpu"), torch.float32, 0), 2)


def test_conditions_that_give_the_same_events_are_scored_once():
    lossy, reseeded = (Condition(name, 1, "", Sensor([Dropout(probability=0.5)])) for name in "ab")
    conditions = [lossy, CLEAN_CONDITION, reseeded, Condition("same camera", 1, "", Sensor(), physical=True), lossy]
    network = CountsPolarities()
    together = score(network, conditions)
    assert network.calls == 3 * 2
    np.testing.assert_array_equal(together, [score(network, [condition])[0] for condition in conditions])
    assert not np.array_equal(together[0], together[2])


@pytest.mark.parametrize("on_device", [False, True])
def test_a_sample_is_cut_once_for_all_conditions_that_come_after(on_device):
    cuts = []
    conditions = Suite.load("paper").conditions()
    score(CountsPolarities(), conditions, lambda events: cuts.append(events) or events, on_device)
    assert len(cuts) == 3

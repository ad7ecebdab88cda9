import pytest
import torch

from neuroev.batch import Batch
from neuroev.sensors import BackgroundActivity, Dropout, Jitter, PolarityFlip, RuleStage, Sensor, Shift
from neuroev.sensors.device import Pending, last_steps, sense_batch
from tests.devices import DEVICES
from tests.samples import random_events
from tests.sensors.test_contract import STAGES

SAMPLES = [random_events(count, seed=count, start_us=7 * count) for count in (800, 0, 1, 3000)]
SEEDS = [3, 4, 5, 6]
RULES = [stage for stage in STAGES if isinstance(stage, RuleStage)]
MIXED = [
    BackgroundActivity(rate_hz=20),
    Dropout(probability=0.1),
    Jitter(std_us=50),
    Shift(fraction=0.3),
    Dropout(probability=0.3),
    PolarityFlip(probability=0.2),
]
CHAINS = {stage.kind(): [stage] for stage in RULES} | {"every rule": RULES, "mixed": MIXED, "nothing": []}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("stages", CHAINS.values(), ids=CHAINS)
def test_torch_gives_the_same_bits_as_numba(stages, device):
    sensor = Sensor(stages, chip_seed=2)
    expected = Batch.of(list(map(sensor, SAMPLES, SEEDS)))
    found = sense_batch(sensor, SAMPLES, SEEDS, device).to("cpu")
    for name in ("t", "x", "y", "p", "offsets", "start_us", "end_us"):
        torch.testing.assert_close(getattr(found, name), getattr(expected, name), rtol=0, atol=0, msg=name)


def test_the_device_takes_over_after_the_last_stage_that_reorders():
    steps = last_steps([Pending(SAMPLES[0], Sensor(MIXED), 0)])
    assert [step.rule for step in steps] == [Shift.rule, Dropout.rule, PolarityFlip.rule]

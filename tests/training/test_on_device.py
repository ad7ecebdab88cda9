"""Batches that are finished on the device are those that the host makes."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from neuroev.batch import Batch
from neuroev.data import Sample
from neuroev.data.augment import Augment
from neuroev.data.fitting import Fit
from neuroev.data.pipeline import Pipeline
from neuroev.data.suite import Condition, Suite
from neuroev.data.training_noise import TrainingNoise, robust_effects
from neuroev.experiment import run
from neuroev.geometry import Box, paste
from neuroev.models.est import TABLE_STEPS, deposit_with_torch
from neuroev.representations.inputs import Frames, MaskedEvents, RawEvents, VoxelGrid
from neuroev.sensors import (
    ActivityFilter,
    DeadPixels,
    Dropout,
    Jitter,
    PolarityFlip,
    RuleStage,
    Sensor,
    Shift,
    SpatialJitter,
)
from neuroev.training.batches import EvaluationBatches, TrainingBatches
from neuroev.training.hardware import Hardware
from neuroev.training.settings import Train
from tests.devices import DEVICES
from tests.samples import random_events
from tests.tiny import tiny_experiment

SIZE = (32, 24)
CUT = partial(paste, box=Box(3, 2, 20, 15), size=SIZE, corner=(5, 4))
SAMPLES = [
    Sample(f"clip{n}", n % 2, partial(random_events, count, duration_us=span_us, seed=n, start_us=start_us), cut=cut)
    for n, (count, span_us, start_us, cut) in enumerate(
        [(900, 100_000, 0, None), (0, 50, 7, None), (1, 1, -9, None), (2000, 33_333, 17 * 10**14, CUT), (5, 9, 0, None)]
    )
]
PLAIN = Pipeline(Sensor(), Fit(SIZE), (MaskedEvents(),), Augment(), noise_seed=0)
STAGES = (
    Jitter(std_us=9),
    Shift(fraction=0.2),
    Dropout(probability=0.3),
    SpatialJitter(std_px=1),
    PolarityFlip(probability=0.2),
)
BUSY = replace(
    PLAIN,
    fit=Fit(SIZE, roi=(2, 1, 27, 20), binning=2),
    augment=Augment(shift=0.2, flip=True, crop=0.3),
    training_noise=TrainingNoise(stages=STAGES),
)
PIPELINES = {
    "plain": PLAIN,
    "busy": BUSY,
    "robust": replace(BUSY, training_noise=TrainingNoise(stages=STAGES, effects=robust_effects())),
    "a chip for each sample": replace(PLAIN, training_noise=TrainingNoise(stages=[DeadPixels(share=0.3), STAGES[2]])),
    "denoised": replace(BUSY, denoisers=Sensor([ActivityFilter(window_us=9000)])),
}
GRIDS = [
    Frames(bins=7),
    Frames(bins=7, split="count"),
    Frames(bins=3, duration_us=20_000, binary=True),
    Frames(bins=3, split="count", duration_us=20_000),
    VoxelGrid(bins=1),
    VoxelGrid(bins=5),
]
PIPELINES |= {repr(grid): replace(BUSY, representations=(grid,)) for grid in GRIDS}


class SlideRows(RuleStage):
    """A user's rule at its most awkward: a table of bytes, perhaps one for each sample, and a number as `keep`."""

    for_each_sample: bool

    def constants(self, context):
        rng = np.random.default_rng(context.key if self.for_each_sample else 0)
        return (rng.integers(126, 131, context.height, dtype=np.uint8),)

    @staticmethod
    def rule(t, x, y, p, draw, offsets):
        return t, x + (offsets[y] - 128), y, p, draw & 6


OWN = [Condition("own", 0, "", Sensor([SlideRows(for_each_sample=each)])) for each in (True, False, True)]
PAPER = Suite.load("paper").conditions()
CONDITIONS = [*PAPER[:6], *OWN, *Suite.load("physical").conditions()[3::20], *OWN, *PAPER[-6:]]


def in_training(pipeline):
    return TrainingBatches(SAMPLES, 2, pipeline, Train(batch_size=5, min_steps_per_epoch=4), seed=1)


def all_inputs(pipeline, device, workers=0):
    hardware = Hardware(torch.device(device), torch.float32, workers)
    trained_on = [prepared for prepared, _ in hardware.prefetch(in_training(pipeline))]
    evaluated = list(hardware.prefetch(EvaluationBatches(SAMPLES, pipeline, CONDITIONS, batch_size=3)))
    return [value.to("cpu") for prepared in trained_on + evaluated for (value,) in prepared]


def assert_same(found, expected, tolerance=0):
    assert len(found) == len(expected) == 4 + 2 * len(CONDITIONS)
    for ours, theirs in zip(found, expected, strict=True):
        if isinstance(ours, Batch):
            ours, theirs = vars(ours.compacted()), vars(theirs)
        torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("pipeline", PIPELINES.values(), ids=PIPELINES)
def test_the_device_makes_what_the_host_makes(pipeline, device):
    tolerance = 1e-5 if isinstance(pipeline.representations[0], VoxelGrid) else 0
    assert_same(all_inputs(replace(pipeline, on_device=True), device), all_inputs(pipeline, "cpu"), tolerance)


def test_staged_batches_pass_through_workers():
    assert_same(all_inputs(replace(BUSY, on_device=True), "cpu", workers=1), all_inputs(BUSY, "cpu"))


def test_the_paper_suite_shares_one_copy_of_the_events():
    staged = EvaluationBatches(SAMPLES, replace(PLAIN, on_device=True), PAPER, 5)[0]
    assert (len(staged.batches), len(staged.variants)) == (1, 21)


@pytest.mark.parametrize("representation", [MaskedEvents(), *GRIDS], ids=repr)
def test_finishing_a_batch_never_reads_a_value_back(representation):
    """Meta tensors have no values, so anything that would wait for a GPU fails on them."""
    staged, _ = in_training(replace(BUSY, representations=(representation,), on_device=True))[0]
    assert len(staged.variants[0][1]) == 4 + 3
    ((made,),) = staged.to("meta")
    if isinstance(made, Batch):
        made = deposit_with_torch(torch.empty(TABLE_STEPS + 2, 3, device="meta"), made)
    assert made.is_meta


def test_est_leaves_out_masked_events():
    ((masked,),), _ = in_training(replace(BUSY, on_device=True))[0]
    table = torch.rand(TABLE_STEPS + 2, 3)
    assert not masked.keep.all()
    torch.testing.assert_close(deposit_with_torch(table, masked), deposit_with_torch(table, masked.compacted()))


def test_a_representation_that_may_not_know_of_masks_stays_on_the_host():
    class Doubled(Frames):
        def __call__(self, events):
            return 2 * super().__call__(events)

    assert Frames.can_be_made_on_device()
    assert not Doubled.can_be_made_on_device() and not RawEvents.can_be_made_on_device()


def test_a_run_ends_the_same_wherever_its_batches_are_made(tmp_path):
    settings = {"train.epochs": 1, "train.noise": "robust", "train.augment.shift": 0.2, "evaluate.suite": "paper"}
    for place in "host", "device":
        run(tiny_experiment(settings | {"train.prepare_on": place}), tmp_path / place)
    for name in "weights.safetensors", "robustness.csv":
        assert (tmp_path / "host" / name).read_bytes() == (tmp_path / "device" / name).read_bytes()

"""The way from a sample to a model's input.

sensor -> physical noise -> cut -> other noise -> denoisers -> fit -> augmentation -> representation
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from neuroev.data.augment import Augment
from neuroev.data.dataset import Sample
from neuroev.data.fitting import Fit
from neuroev.data.suite import Condition
from neuroev.data.training_noise import TrainingNoise
from neuroev.events import Events
from neuroev.representations.inputs import Representation
from neuroev.sensors import Sensor, Shift
from neuroev.sensors.device import Pending
from neuroev.sensors.draws import derive_key


@dataclass(frozen=True)
class Sensed:
    """A sample after the experiment's camera: what every evaluation condition starts from."""

    sample: Sample
    whole: Events

    @cached_property
    def cut(self) -> Events:
        return _cut(self.sample, self.whole)


@dataclass(frozen=True)
class Pipeline:
    # The camera that every sample passes through, in training and evaluation alike.
    sensor: Sensor
    fit: Fit
    representations: Sequence[Representation]
    augment: Augment
    noise_seed: int
    training_noise: TrainingNoise = field(default_factory=TrainingNoise)
    denoisers: Sensor = field(default_factory=Sensor)
    # Added to `noise_seed` for the conditions' noise alone, so that the clean data stays the same.
    draw: int = 0
    # Whether batches are finished on the model's device, as `staging` does.
    on_device: bool = False

    def for_training(self, sample: Sample, seed: int) -> Events:
        """The sample with fresh noise and augmentation for each seed."""
        return self.augment(self.finished(self.pending_in_training(sample, seed).sensed()), seed)

    def pending_in_training(self, sample: Sample, seed: int) -> Pending:
        """The sample once it is cut, with the noise that comes after."""
        drawn = self.training_noise.draw(derive_key(seed, "effects"))
        events = sample.load()
        for number, sensor in enumerate((self.sensor, self.training_noise.camera, drawn.before_cut)):
            events = Pending(events, sensor, derive_key(seed, number)).sensed()
        return Pending(_cut(sample, events), drawn.after_cut, seed)

    def exposure(self, condition: Condition) -> str:
        """Whether training meets all, some or none of a condition's effects: `seen`, `partly seen` or `unseen`."""
        met = self.training_noise.kinds() | {stage.kind() for stage in self.sensor.stages}
        effects = {stage.kind() for stage in condition.sensor.stages}
        # Augmentation shifts samples too, though only by its own reach.
        touched = met | ({Shift.kind()} if self.augment.shift else set())
        return "seen" if effects <= met else "partly seen" if effects & touched else "unseen"

    def sensed(self, sample: Sample) -> Sensed:
        return Sensed(sample, Pending(sample.load(), self.sensor, derive_key(self.noise_seed, sample.id)).sensed())

    def corrupted(self, sensed: Sensed, condition: Condition) -> Events:
        return self.finished(self.pending_under(sensed, condition).sensed())

    def pending_under(self, sensed: Sensed, condition: Condition) -> Pending:
        # Neither the model nor the level is in it: all models meet the same noise, and levels are paired.
        seed = derive_key(self.noise_seed + self.draw, sensed.sample.id, condition.corruption)
        if condition.physical:
            # With one chip for all samples, the score would hang on where its few bad pixels happen to lie.
            noisy = Sensor(condition.sensor.stages, chip_seed=seed)(sensed.whole, seed)
            return Pending(_cut(sensed.sample, noisy), Sensor(), seed)
        return Pending(sensed.cut, condition.sensor, seed)

    def denoised(self, noisy: Events) -> Events:
        return Pending(noisy, self.denoisers, 0).sensed()

    def finished(self, noisy: Events) -> Events:
        return self.fit(self.denoised(noisy))

    def inputs(self, samples: Sequence[Events]) -> list[Any]:
        return [representation.collate(samples) for representation in self.representations]


def _cut(sample: Sample, events: Events) -> Events:
    return sample.cut(events) if sample.cut else events

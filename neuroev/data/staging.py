"""Batches that travel to the device as raw events, and are finished there.

The host runs each sample's stages up to the last that needs the CPU. The per-event stages after it, the fit, the
augmentation and the representation are left to the device.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from neuroev.batch import Batch, Tensors
from neuroev.data.dataset import Sample
from neuroev.data.fitting import Fit
from neuroev.data.pipeline import Pipeline, Sensed
from neuroev.data.suite import Condition
from neuroev.events import Events
from neuroev.geometry import pasted
from neuroev.representations.inputs import Representation
from neuroev.sensors.device import Pending, Step, last_steps, sensed_until, take_steps
from neuroev.sensors.rule import Ints, Outcome


@dataclass(frozen=True)
class Staged(Tensors):
    """Raw events that yield the model's inputs for each variant, made wherever they have been moved."""

    batches: tuple[Batch, ...]
    # Which of the batches each starts from, and the steps that it takes.
    variants: tuple[tuple[int, tuple[Step, ...]], ...]
    representation: Representation

    def __iter__(self) -> Iterator[list[Any]]:
        for start, steps in self.variants:
            yield [self.representation.from_batch(take_steps(self.batches[start], steps))]


def stage_for_training(pipeline: Pipeline, samples: Sequence[Sample], seeds: Sequence[int]) -> Staged:
    """`Pipeline.for_training` of each sample."""
    events, noise = _split(pipeline, list(map(pipeline.pending_in_training, samples, seeds)))
    fit, size = _fit_steps(pipeline.fit, len(samples)), pipeline.fit.size
    if pipeline.augment.is_active:
        drawn = (pipeline.augment.draw(size, seed) for seed in seeds)
        fit += (_geometry(_paste, [(*box, *corner, int(mirror)) for box, corner, mirror in drawn], size),)
    return Staged((Batch.of(events),), ((0, noise + fit),), *pipeline.representations)


def stage_under(pipeline: Pipeline, samples: Sequence[Sensed], conditions: Sequence[Condition]) -> Staged:
    """`Pipeline.corrupted` of each sample under each condition."""
    batches: list[Batch] = []
    variants, previous, fit = [], None, _fit_steps(pipeline.fit, len(samples))
    for condition in conditions:
        events, noise = _split(pipeline, [pipeline.pending_under(sensed, condition) for sensed in samples])
        if previous is None or not all(map(operator.is_, events, previous)):
            batches.append(Batch.of(events))
        variants.append((len(batches) - 1, noise + fit))
        previous = events
    return Staged(tuple(batches), tuple(variants), *pipeline.representations)


def is_all_on_device(pipeline: Pipeline, condition: Condition) -> bool:
    """Whether a condition is likely to leave the host no work, and so to share clean events with others."""
    if not pipeline.on_device or condition.physical or pipeline.denoisers.stages:
        return False
    steps = last_steps([Pending(Events.empty(*pipeline.fit.sensor_size), condition.sensor, 0)])
    return len(steps) == len(condition.sensor.stages)


def _split(pipeline: Pipeline, pending: Sequence[Pending]) -> tuple[list[Events], tuple[Step, ...]]:
    """The events after the host's share of the noise, and the steps that are left."""
    steps = () if pipeline.denoisers.stages else last_steps(pending)
    return list(map(pipeline.denoised, sensed_until(steps, pending))), steps


def _fit_steps(fit: Fit, sample_count: int) -> tuple[Step, ...]:
    crop = (_geometry(_paste, [(*fit.roi, 0, 0, 0)] * sample_count, fit.roi[2:]),) if fit.roi else ()
    return crop + ((_geometry(_bin, [(fit.binning,)] * sample_count, fit.size),) if fit.binning > 1 else ())


def _geometry(rule: Any, arguments_by_sample: Sequence[Sequence[int]], size: tuple[int, int]) -> Step:
    constants = tuple(map(torch.tensor, zip(*arguments_by_sample, strict=True)))
    return Step(rule, constants, (False,) * len(constants), size=size)


def _paste(t: Ints, x: Ints, y: Ints, p: Ints, draw: None, *placement: Ints) -> Outcome:
    x, y, inside = pasted(x, y, *placement)
    return t, x, y, p, inside


def _bin(t: Ints, x: Ints, y: Ints, p: Ints, draw: None, factor: Ints) -> Outcome:
    return t, x // factor, y // factor, p, True

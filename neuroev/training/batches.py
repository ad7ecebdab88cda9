"""Batches by index. Each is a pure function of its index, so any number of workers gives the same ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from neuroev.data.dataset import Sample
from neuroev.data.pipeline import Pipeline, Sensed
from neuroev.data.staging import is_all_on_device, stage_for_training, stage_under
from neuroev.data.suite import Condition
from neuroev.sensors.draws import derive_key
from neuroev.training.objective import mix_up
from neuroev.training.settings import Train

# The model's inputs for each of one or more conditions. They may be made only as they are taken.
Prepared = Iterable[list[Any]]


class TrainingBatches:
    """One epoch of (inputs, each sample's share of each class)."""

    def __init__(self, samples: Sequence[Sample], classes: int, pipeline: Pipeline, train: Train, seed: int) -> None:
        self.samples, self.classes, self.pipeline, self.train, self.seed = samples, classes, pipeline, train, seed
        self.order = _draw_order(labels_of(samples), train, np.random.default_rng(seed))
        # Near-equal batches, so that the last is not a few samples with wild statistics.
        steps = min(-(-len(self.order) // train.batch_size), len(self.order) // 2)
        self.turns = np.array_split(np.arange(len(self.order)), steps)

    def __len__(self) -> int:
        return len(self.turns)

    def __getitem__(self, step: int) -> tuple[Prepared, torch.Tensor]:
        turns = self.turns[step].tolist()
        samples = [self.samples[self.order[turn]] for turn in turns]
        seeds = [derive_key(self.seed, turn) for turn in turns]
        targets = torch.nn.functional.one_hot(torch.from_numpy(labels_of(samples)), self.classes).float()
        if self.pipeline.on_device and not self.train.mixup:
            return stage_for_training(self.pipeline, samples, seeds), targets
        inputs = self.pipeline.inputs(list(map(self.pipeline.for_training, samples, seeds)))
        if self.train.mixup:
            inputs, targets = mix_up(inputs, targets, self.train.mixup, derive_key(self.seed, "mixup", step))
        return [inputs], targets


class EvaluationBatches:
    """The inputs of each batch under each condition in turn, so that a sample is loaded once for all of them.

    Neighbouring conditions that run wholly on the device make one item, so that the events are copied there once.
    """

    def __init__(
        self, samples: Sequence[Sample], pipeline: Pipeline, conditions: Sequence[Condition], batch_size: int
    ) -> None:
        self.pipeline = pipeline
        self.batches = [samples[first : first + batch_size] for first in range(0, len(samples), batch_size)]
        self.groups: list[list[Condition]] = []
        for shares, neighbours in groupby(conditions, partial(is_all_on_device, pipeline)):
            run = list(neighbours)
            self.groups += [run] if shares else [[condition] for condition in run]
        self._loaded: tuple[int, list[Sensed]] = -1, []

    def __len__(self) -> int:
        return len(self.batches) * len(self.groups)

    def __getitem__(self, index: int) -> Prepared:
        batch, group = divmod(index, len(self.groups))
        if self._loaded[0] != batch:
            self._loaded = batch, [self.pipeline.sensed(sample) for sample in self.batches[batch]]
        samples, conditions = self._loaded[1], self.groups[group]
        if self.pipeline.on_device:
            return stage_under(self.pipeline, samples, conditions)
        return [self.pipeline.inputs([self.pipeline.corrupted(sensed, *conditions) for sensed in samples])]


def host_inputs(samples: Sequence[Sample], pipeline: Pipeline, conditions: Sequence[Condition]) -> Iterator[list[Any]]:
    """A few samples as one batch under each condition, made here and now."""
    batches = EvaluationBatches(samples, replace(pipeline, on_device=False), conditions, len(samples))
    for index in range(len(batches)):
        yield from batches[index]


def evenly_spaced(samples: Sequence[Sample], most: int) -> Sequence[Sample]:
    """Up to `most` samples from all through the list, which is often sorted by class."""
    return samples[:: -(-len(samples) // most)]


def labels_of(samples: Sequence[Sample]) -> NDArray[np.int64]:
    return np.array([sample.label for sample in samples], np.int64)


def _draw_order(labels: NDArray[np.int64], train: Train, rng: np.random.Generator) -> NDArray[np.int64]:
    turns = max(len(labels), train.min_steps_per_epoch * train.batch_size)
    pools = [np.arange(len(labels))]
    if train.balance == "resample":
        pools = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    # Each pool is gone through whole before any of its samples comes again.
    drawn = [np.resize(rng.permutation(pool), -(-turns // len(pools))) for pool in pools]
    return rng.permutation(np.concatenate(drawn))[:turns]

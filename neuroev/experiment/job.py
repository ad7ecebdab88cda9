"""The work of a run: train each fold, score it under each condition, and write the results."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn

from neuroev.data.corpus import Corpus, open_corpus
from neuroev.data.dataset import Dataset
from neuroev.data.pipeline import Pipeline
from neuroev.data.splits import check_trainable
from neuroev.data.staging import stage_under
from neuroev.data.suite import CLEAN_CONDITION, Condition, Suite
from neuroev.data.training_noise import TrainingNoise, robust_effects
from neuroev.errors import InputError
from neuroev.experiment.config import Experiment
from neuroev.experiment.costs import CostMeter
from neuroev.experiment.folder import EPOCHS, RESULT, RunFolder
from neuroev.experiment.leaks import met_after_training, refuse_leak
from neuroev.experiment.preview import write_mistakes, write_preview
from neuroev.experiment.results import FoldOutcome, Scored, summarise, write_tables
from neuroev.models.model import Task
from neuroev.models.weights import load_weights, stored_task
from neuroev.sensors import Sensor
from neuroev.sensors.draws import derive_key
from neuroev.sensors.profile import Profile
from neuroev.tables import write_csv
from neuroev.training.batches import evenly_spaced, host_inputs
from neuroev.training.checkpoint import EpochMetrics
from neuroev.training.evaluation import log_probabilities
from neuroev.training.hardware import Hardware
from neuroev.training.loop import Trainer
from neuroev.training.objective import check_mixable

EpochCallback = Callable[[EpochMetrics], None]
# Called as `open_corpus` is: (data, with_test, whole_arrays).
OpenData = Callable[[Dataset, bool, bool], Corpus]
# Enough for a median.
SAMPLES_TIMED = 100
COST_COLUMNS = ("macs", "synaptic_ops", "firing_rate", "energy_mj")


@dataclass(frozen=True)
class Job:
    """An experiment with its data opened and its device chosen."""

    experiment: Experiment
    hardware: Hardware
    corpus: Corpus
    pipeline: Pipeline
    conditions: list[Condition]

    @classmethod
    def prepare(cls, experiment: Experiment, open_data: OpenData = open_corpus) -> Self:
        hardware = Hardware.choose(experiment.train)
        train, recorded_with = experiment.train, experiment.data.source_profile()
        sensor = _camera(experiment.sensor, recorded_with)
        # Whatever comes later finds the experiment's own camera already in the events.
        so_far = experiment.sensor or recorded_with
        conditions = Suite.load(experiment.evaluate.suite).conditions(so_far)
        effects = robust_effects() if train.noise == "robust" else ()
        noise = TrainingNoise(_camera(train.sensor, so_far), train.stages, effects)

        whole_arrays = bool(sensor.stages or noise.camera.stages or effects) or any(c.physical for c in conditions)
        corpus = open_data(experiment.data, experiment.evaluate.split == "test", whole_arrays)
        if experiment.trains:
            check_trainable(corpus.splits, corpus.classes)
        inputs, noise_seed = experiment.model.inputs(), experiment.evaluate.noise_seed
        pipeline = Pipeline(sensor, corpus.fit, inputs, train.augment, noise_seed, noise, Sensor(experiment.denoisers))
        wanted = train.prepare_on == "device" or (train.prepare_on == "auto" and hardware.device.type == "cuda")
        pipeline = replace(pipeline, on_device=wanted and len(inputs) == 1 and inputs[0].can_be_made_on_device())
        # A level that a stage refuses at this size must not wait until training is over.
        sensed = pipeline.sensed(corpus.splits.folds[0].validation[0])
        for condition in conditions:
            if pipeline.on_device:
                list(stage_under(pipeline, [sensed], [condition]))
            else:
                pipeline.corrupted(sensed, condition)
        return cls(experiment, hardware, corpus, pipeline, conditions)

    @property
    def fold_indices(self) -> Sequence[int]:
        only = self.experiment.train.fold
        return range(len(self.corpus.splits.folds)) if only is None else [only - 1]

    @cached_property
    def task(self) -> Task:
        weights, fold = self.experiment.model.weights, self.corpus.splits.folds[0]
        # Trained weights keep the time scale that they learned.
        trained_for = stored_task(weights) if weights else None
        spans_us = (sample.load().duration_us for sample in evenly_spaced(fold.train or fold.validation, SAMPLES_TIMED))
        duration_us = trained_for.duration_us if trained_for else max(1, statistics.median_low(spans_us))
        return Task(self.corpus.classes, self.corpus.fit.size, duration_us)

    def new_network(self, fold_index: int) -> nn.Module:
        model = self.experiment.model
        with self.hardware.seeded(derive_key(self.experiment.seed, "weights", fold_index)):
            network = model.build(self.task)
        if model.weights is not None:
            load_weights(network, self.task, model.weights)
            for index in self.fold_indices:
                refuse_leak(self.corpus, self.corpus.splits.folds[index], model.weights)
        network = self.hardware.place(network)
        self._try_out(network)
        return network

    def _try_out(self, network: nn.Module) -> None:
        """A network that does not fit its input or the classes must fail now, and say so."""
        samples = self.corpus.splits.folds[0].validation[:2]
        (inputs,) = host_inputs(samples, self.pipeline, [CLEAN_CONDITION])
        if self.experiment.trains and self.experiment.train.mixup:
            check_mixable(inputs)
        try:
            with torch.no_grad(), self.hardware.seeded(0):
                shape = tuple(self.hardware.logits(network.eval(), inputs).shape)
        except (RuntimeError, ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"model: the network fails on samples of {list(self.task.size)} pixels ({error}). "
                "Change its settings, or fit the data with data.roi or data.binning."
            ) from error
        if shape != (len(samples), len(self.task.classes)):
            raise InputError(
                f"model: the network must give a logit for each of {len(self.task.classes)} classes, "
                f"but for {len(samples)} samples it gives the shape {shape}."
            )

    def finish(self, folder: RunFolder, first_network: nn.Module, on_epoch: EpochCallback) -> None:
        outcomes = []
        for position, index in enumerate(self.fold_indices):
            network = self.new_network(index) if position else first_network
            path = folder.of_fold(position, len(self.fold_indices))
            history = self._train(network, index, path, on_epoch) if self.experiment.trains else []
            outcomes.append(FoldOutcome(index + 1, history, self._score(network, index)))

        evaluate = self.experiment.evaluate
        samples = outcomes[0].scored[evaluate.split].samples
        meter = CostMeter(first_network, samples, self.pipeline, self.hardware)
        costs = meter.under_each(self.conditions, evaluate.cost)
        extras = [
            {"in_training": self._exposure(condition)} | {name: cost[name] for name in COST_COLUMNS}
            for condition, cost in zip(self.conditions, costs, strict=True)
        ]
        summary = summarise(outcomes, evaluate.split, self.corpus, self.conditions, extras)
        write_tables(folder, outcomes, evaluate.split, self.corpus.classes, summary["robustness"])
        write_preview(folder, samples, self.pipeline, self.conditions)
        write_mistakes(folder, outcomes[0].scored[evaluate.split], self.pipeline, self.conditions)
        parameters = sum(parameter.numel() for parameter in first_network.parameters())
        description: dict[str, Any] = {
            "name": self.experiment.name,
            "notes": self._notes(),
            "suite": {"name": Path(evaluate.suite).stem, "version": Suite.load(evaluate.suite).version},
            "assumed": self._assumed_figures(),
            "augmentation": str(self.experiment.train.augment),
            "duration_us": self.task.duration_us,
            "cost": {"parameters": parameters, "latency_ms": meter.latency_ms(), **costs[0]},
            "firing_rates_by_condition": [cost["firing_rates"] for cost in costs],
            "over_time": meter.accuracy_over_time(self.experiment.train.batch_size),
        }
        folder.write_json(RESULT, description | summary)

    def _exposure(self, condition: Condition) -> str | None:
        """None where the weights came from elsewhere, since what they have met is not known."""
        is_known = self.experiment.trains and self.experiment.model.weights is None
        return self.pipeline.exposure(condition) if is_known else None

    def _assumed_figures(self) -> list[dict[str, Any]]:
        experiment = self.experiment
        roles = [("the recordings", experiment.data.source_profile()), ("the sensor", experiment.sensor)]
        roles += [("training", experiment.train.sensor), *(("the suite", each.camera) for each in self.conditions)]
        found = ({"camera": f"{c.name}, in {role}", "figures": c.assumed_figures()} for role, c in roles if c)
        return list({repr(entry): entry for entry in found if entry["figures"]}.values())

    def _notes(self) -> list[str]:
        cameras = self.pipeline.sensor, self.pipeline.training_noise.camera
        notes = [*self.corpus.notes, *(note for camera in cameras for note in camera.notes)]
        if any(condition.sensor.notes for condition in self.conditions):
            notes.append(
                "The suite's cameras are emulated on events that already hold another camera's noise, and most of "
                "their figures are assumed. The details of each condition say what could not be undone."
            )
        return list(dict.fromkeys(notes))

    def _train(self, network: nn.Module, index: int, path: Path, on_epoch: EpochCallback) -> list[EpochMetrics]:
        def log(history: list[EpochMetrics]) -> None:
            write_csv(path / EPOCHS, history)
            on_epoch({"fold": index + 1, **history[-1]})

        fold, seed = self.corpus.splits.folds[index], derive_key(self.experiment.seed, "training", index)
        met = met_after_training(self.corpus, fold, self.experiment.model.weights)
        trainer = Trainer(network, self.task, fold, self.pipeline, self.experiment.train, self.hardware, seed, met)
        history = trainer.fit(path, log)
        write_csv(path / EPOCHS, history)
        return history

    def _score(self, network: nn.Module, index: int) -> dict[str, Scored]:
        """Clean scores on validation data, and scores under every condition on the evaluated split."""
        splits, evaluate, batch_size = self.corpus.splits, self.experiment.evaluate, self.experiment.train.batch_size
        scored = {}
        for name, samples in (("validation", splits.folds[index].validation), ("test", splits.test)):
            if samples:
                conditions = self.conditions if name == evaluate.split else [CLEAN_CONDITION]
                draws = range(evaluate.noise_seeds if len(conditions) > 1 else 1)
                first, *redraws = (
                    log_probabilities(network, samples, pipeline, conditions, self.hardware, batch_size)
                    for pipeline in (replace(self.pipeline, draw=draw) for draw in draws)
                )
                scored[name] = Scored(samples, first, redraws)
        return scored


def _camera(profile: Profile | None, recorded_with: Profile | None) -> Sensor:
    return Sensor() if profile is None else Sensor.from_profile(profile, recorded_with)

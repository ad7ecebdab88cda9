"""From scores to a run's result and tables. A figure is the mean over folds and noise seeds."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroev.data.corpus import Corpus
from neuroev.data.dataset import Sample
from neuroev.data.suite import Condition
from neuroev.experiment.folder import PREDICTIONS, ROBUSTNESS, SCORES, RunFolder
from neuroev.sensors import Shift
from neuroev.tables import write_csv
from neuroev.training.batches import labels_of
from neuroev.training.checkpoint import EpochMetrics
from neuroev.training.loop import best_epoch
from neuroev.training.metrics import full_metrics, headline
from neuroev.training.uncertainty import accuracy_interval, calibration_error, independent_units


class Scored(NamedTuple):
    samples: Sequence[Sample]
    # (conditions, samples, classes), with the clean condition first.
    log_probabilities: NDArray[np.float32]
    # The same under each further noise seed.
    redraws: Sequence[NDArray[np.float32]] = ()

    def draws(self) -> list[NDArray[np.float32]]:
        return [self.log_probabilities, *self.redraws]

    def hits(self) -> NDArray[np.float32]:
        """(conditions, samples): the share of noise seeds under which the answer was right."""
        return np.mean([scores.argmax(axis=2) == labels_of(self.samples) for scores in self.draws()], 0, np.float32)


class FoldOutcome(NamedTuple):
    # From 1, among all of the data's folds.
    number: int
    history: list[EpochMetrics]
    scored: dict[str, Scored]


def summarise(
    outcomes: Sequence[FoldOutcome],
    evaluated: str,
    corpus: Corpus,
    conditions: Sequence[Condition],
    extras: Sequence[dict[str, Any]],
) -> dict[str, Any]:
    """`extras` holds further columns for each condition's row."""
    return {
        "split": evaluated,
        "scored_on": corpus.fingerprint_of([s for outcome in outcomes for s in outcome.scored[evaluated].samples]),
        "classes": list(corpus.classes),
        "fit": asdict(corpus.fit),
        "size": list(corpus.fit.size),
        "inferred_size": corpus.inferred_size,
        "samples": corpus.splits.counts(corpus.splits.folds[outcomes[0].number - 1]),
        **{
            split: _clean_metrics([outcome.scored[split] for outcome in outcomes], corpus.classes)
            for split in outcomes[0].scored
        },
        "robustness": [
            _robustness_row([outcome.scored[evaluated] for outcome in outcomes], index, condition, corpus)
            | {"split": evaluated}
            | extras[index]
            for index, condition in enumerate(conditions)
        ],
        "folds": [
            {"best_epoch": best_epoch(history) if history else None, "epochs": history} for _, history, _ in outcomes
        ],
    }


def write_tables(
    folder: RunFolder,
    outcomes: Sequence[FoldOutcome],
    evaluated: str,
    classes: Sequence[str],
    robustness: Sequence[dict[str, Any]],
) -> None:
    scored = [outcome.scored[evaluated] for outcome in outcomes]
    samples = [sample for part in scored for sample in part.samples]
    folds = [outcome.number for outcome in outcomes for _ in outcome.scored[evaluated].samples]
    scores = np.concatenate([part.log_probabilities for part in scored], axis=1)
    write_csv(folder.path / ROBUSTNESS, robustness)
    write_csv(
        folder.path / PREDICTIONS,
        [
            {
                "sample": sample.id,
                "fold": fold,
                "label": classes[sample.label],
                "predicted": classes[clean.argmax()],
                "confidence": round(float(np.exp(clean.max())), 6),
            }
            for sample, fold, clean in zip(samples, folds, scores[0], strict=True)
        ],
    )
    folder.write_arrays(
        SCORES,
        log_probabilities=scores,
        hits=np.concatenate([part.hits() for part in scored], axis=1),
        label=labels_of(samples),
        fold=folds,
        sample=[sample.id for sample in samples],
        group=[sample.group or "" for sample in samples],
    )


def _clean_metrics(folds: Sequence[Scored], classes: Sequence[str]) -> dict[str, Any]:
    """Per-class figures and the confusion matrix pool the folds' predictions."""
    labels = np.concatenate([labels_of(part.samples) for part in folds])
    scores = np.concatenate([part.log_probabilities[0] for part in folds])
    return full_metrics(labels, scores, classes) | _mean_and_spread(folds, condition=0)


def _mean_and_spread(folds: Sequence[Scored], condition: int) -> dict[str, float]:
    # Clean data is the same under every noise seed.
    parts = [(fold.samples, draw[condition]) for fold in folds for draw in fold.draws()[: None if condition else 1]]
    per_part = [headline(labels_of(samples), scores) for samples, scores in parts]
    figures = {}
    for name in per_part[0]:
        values = [metrics[name] for metrics in per_part]
        figures[name] = statistics.fmean(values)
        if len(values) > 1:
            figures[f"{name}_std"] = statistics.stdev(values)
    samples = [sample for part, _ in parts for sample in part]
    scores = np.concatenate([part for _, part in parts])
    correct = scores.argmax(axis=1) == labels_of(samples)
    units = independent_units(np.array([s.id for s in samples]), np.array([s.group or "" for s in samples]))
    figures["accuracy_low"], figures["accuracy_high"] = accuracy_interval(correct, units)
    return figures | {"calibration_error": calibration_error(correct, np.exp(scores.max(axis=1)))}


def _robustness_row(folds: Sequence[Scored], index: int, condition: Condition, corpus: Corpus) -> dict[str, Any]:
    shifts = [stage for stage in condition.sensor.stages if isinstance(stage, Shift)]
    reaches = (shift.reach_px(*corpus.fit.sensor_size) for shift in shifts)
    return {
        "corruption": condition.corruption,
        "level": condition.level,
        **_mean_and_spread(folds, index),
        "samples": len({sample.id for part in folds for sample in part.samples}),
        "stress": condition.stress,
        "extrapolated": bool(condition.camera and condition.camera.extrapolation()),
        "unit": condition.unit,
        "detail": " ".join([*(f"up to {x} px in x and {y} px in y" for x, y in reaches), *condition.sensor.notes]),
    }

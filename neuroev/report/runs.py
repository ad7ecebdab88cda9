"""Finished runs as the report sees them. Runs that differ only in their seeds count as one."""

import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.experiment.comparing import deciding_settings, kinds_named, with_added_settings
from neuroev.experiment.folder import AT_DEFAULT, PROVENANCE, SCORES, SUITE, RunFolder
from neuroev.files import PathLike, expanded
from neuroev.training.uncertainty import accuracy_interval, independent_units

Row = dict[str, Any]
SEED_KEYS = ("seed", "evaluate.noise_seed")
SPREAD_FIGURES = ("accuracy", "balanced_accuracy", "top5_accuracy", "loss")
MOST_SETTINGS_IN_A_LABEL = 2
LONGEST_SETTING = 48


@dataclass(frozen=True)
class Run:
    label: str
    folder: RunFolder
    result: dict[str, Any]
    config: dict[str, Any]
    provenance: dict[str, Any]
    # A number for each sample's session or subject, in the order of the samples' names.
    units: NDArray[np.intp]
    # (training seeds, conditions, samples): the share of folds and noise seeds in which the answer was right.
    hits: NDArray[np.float64]
    # How many runs were pooled.
    repeats: int = 1

    @property
    def training_seeds(self) -> int:
        return len(self.hits)

    @property
    def trained(self) -> bool:
        return bool(self.result["folds"][0]["epochs"])

    @property
    def split(self) -> str:
        return self.result["split"]

    @property
    def metrics(self) -> dict[str, Any]:
        """Clean figures on the evaluated split."""
        return self.result[self.split]

    @property
    def clean(self) -> Row:
        return self.result["robustness"][0]

    @property
    def corrupted(self) -> list[Row]:
        return self.result["robustness"][1:]

    @property
    def trial(self) -> tuple[object, ...]:
        """Equal for runs that were scored on the same samples under the same conditions."""
        return self.split, self.result["scored_on"], self.provenance["inputs"][SUITE]

    def curves(self) -> dict[str, list[Row]]:
        """Each corruption's rows, in the suite's order."""
        curves = defaultdict(list)
        for row in self.corrupted:
            curves[row["corruption"]].append(row)
        return dict(curves)


def shared_curves(runs: Sequence[Run]) -> dict[str, list[list[Row]]]:
    """For each effect, every run's rows, or none. Namesakes with other levels or units are kept apart."""
    titles: dict[tuple[Any, ...], str] = {}
    curves: dict[str, list[list[Row]]] = defaultdict(lambda: [[] for _ in runs])
    for index, run in enumerate(runs):
        for name, rows in run.curves().items():
            namesakes = sum(known[0] == name for known in titles)
            key = name, rows[0]["unit"], *(row["level"] for row in rows)
            curves[titles.setdefault(key, f"{name} ({namesakes + 1})" if namesakes else name)][index] = rows
    return dict(curves)


def load_runs(paths: Sequence[PathLike]) -> list[Run]:
    if not paths:
        raise InputError("Give at least one run folder.")
    repeats: dict[object, list[Run]] = defaultdict(list)
    times_seen: Counter[object] = Counter()
    folders = dict.fromkeys(expanded(path).resolve() for path in paths)
    for run in _with_settings_in_common([_load(folder) for folder in folders]):
        model = json.dumps(_settings(run), sort_keys=True, default=str), repr(run.provenance["inputs"]), run.trial
        # A copy with the very same seeds is no further evidence.
        times_seen[seeded := (model, repr([deciding_settings(run.config)[key] for key in SEED_KEYS]))] += 1
        repeats[model, times_seen[seeded]].append(run)
    return _told_apart([_pooled(runs) for runs in repeats.values()])


def _load(path: Path) -> Run:
    folder = RunFolder(path)
    result, scores = folder.result(), folder.read_arrays(SCORES, "sample", "group", "hits")
    samples, first_rows, sample_of_row = np.unique(scores["sample"], return_index=True, return_inverse=True)
    hits = [np.bincount(sample_of_row, row) / np.bincount(sample_of_row) for row in scores["hits"]]
    units = independent_units(samples, scores["group"][first_rows])
    config, provenance = folder.config(), folder.read_json(PROVENANCE)
    return Run(result["name"], folder, result, config, provenance, units, np.array([hits]))


def _with_settings_in_common(runs: Sequence[Run]) -> list[Run]:
    """Runs from before a setting was added get its default from the later ones."""
    configs = [run.config for run in runs]
    # One run stands for all that have the same kinds and defaults, or this would grow with the square of their number.
    unlike = {(repr(run.provenance.get(AT_DEFAULT)), *kinds_named(run.config)): run for run in runs}
    for later in unlike.values():
        at_default = set(later.provenance.get(AT_DEFAULT, ()))
        configs = [with_added_settings(config, later.config, at_default) for config in configs]
    return [replace(run, config=config) for run, config in zip(runs, configs, strict=True)]


def _settings(run: Run) -> dict[str, Any]:
    return {key: value for key, value in deciding_settings(run.config).items() if key not in SEED_KEYS}


def _pooled(runs: Sequence[Run]) -> Run:
    """The first run, with each condition's figures replaced by their mean and spread over all."""
    first = runs[0]
    if len(runs) == 1:
        return first
    hits = np.concatenate([run.hits for run in runs])
    pooled = []
    for index, rows in enumerate(zip(*(run.result["robustness"] for run in runs), strict=True)):
        low, high = accuracy_interval(hits[:, index].ravel(), np.tile(first.units, len(runs)))
        figures = {name: statistics.fmean(row[name] for row in rows) for name in (*SPREAD_FIGURES, "calibration_error")}
        figures |= {f"{name}_std": statistics.stdev(row[name] for row in rows) for name in SPREAD_FIGURES}
        pooled.append(figures | {"accuracy_low": low, "accuracy_high": high})
    robustness = [row | figures for row, figures in zip(first.result["robustness"], pooled, strict=True)]
    result = first.result | {"robustness": robustness, first.split: first.metrics | pooled[0]}
    # Runs that differ only in their noise hold one trained model.
    seeds = np.array([run.config["seed"] * run.trained for run in runs])
    by_seed = np.array([hits[seeds == seed].mean(axis=0) for seed in np.unique(seeds)])
    return replace(first, result=result, hits=by_seed, repeats=len(runs))


def _told_apart(runs: Sequence[Run]) -> list[Run]:
    """Labelled by name, then by the settings in which namesakes differ, and failing that by folder."""

    def by_settings(run: Run) -> str:
        own, namesakes = _settings(run), [_settings(other) for other in runs if other.label == run.label]
        words = [f"{key}={own[key]}" for key in own if any(other.get(key) != own[key] for other in namesakes)]
        shown = sorted((word for word in words if len(word) <= LONGEST_SETTING), key=len)[:MOST_SETTINGS_IN_A_LABEL]
        return " ".join([run.label, *shown, *["…"] * (len(shown) < len(words))])

    for labels in (list(map(by_settings, runs)), [run.folder.path.name for run in runs]):
        if len(set(labels)) == len(runs):
            break
    else:
        labels = [str(run.folder.path) for run in runs]
    return [replace(run, label=label) for run, label in zip(runs, labels, strict=True)]

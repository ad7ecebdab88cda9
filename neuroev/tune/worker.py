"""One trial, where it runs: the same `run()` as the command line's, on data read from this node."""

import hashlib
import math
import statistics
from collections.abc import Callable
from typing import Any

import tomli_w

from neuroev.data.corpus import Corpus, open_corpus
from neuroev.data.dataset import Dataset
from neuroev.errors import InputError
from neuroev.experiment.comparing import keys_at_default
from neuroev.experiment.config import Experiment
from neuroev.experiment.folder import DATA, PROVENANCE, RunFolder
from neuroev.experiment.job import Job
from neuroev.experiment.runner import run
from neuroev.files import write_text
from neuroev.settings import Settings
from neuroev.training.evaluation import Diverged
from neuroev.tune.ledger import SUITES
from neuroev.tune.objective import COSTS, HEADLINE, Objective
from neuroev.tune.sensor_figures import measure_sensor
from neuroev.tune.space import dotted
from neuroev.tune.store import Store, open_store
from neuroev.tune.trials import Outcome, folder_of

# The epoch, the figure that early stopping watches, and whether stopping now would save any training.
OnEpoch = Callable[[int, float, bool], None]


class Order(Settings):
    """All that a worker is sent. It names the data, and holds none."""

    number: int
    store: str
    experiment: dict[str, Any]
    # A folder in the store whose weights to evaluate, in place of training.
    weights: str | None = None
    # A suite to use in place of the experiment's.
    suite: dict[str, Any] | None = None
    objective: Objective
    runs_model: bool = True
    measures_sensor: bool = False


class _LastCorpus:
    """A worker serves one search, whose trials mostly share their data, so it keeps the last that it opened."""

    def __init__(self) -> None:
        self._kept: list[tuple[object, Corpus]] = []

    def __call__(self, data: Dataset, with_test: bool, whole_arrays: bool) -> Corpus:
        request = (data, with_test, whole_arrays)
        if not self._kept or self._kept[0][0] != request:
            # Dropped first, so that two are never in memory.
            self._kept.clear()
            self._kept.append((request, open_corpus(*request)))
        return self._kept[0][1]


_open_data = _LastCorpus()


def perform(order: Order, on_epoch: OnEpoch | None = None) -> Outcome:
    """Bad input and divergence are outcomes. Any other error is raised, since it may have spoiled the process."""
    try:
        with open_store(order.store) as store:
            return _perform(order, store, on_epoch or (lambda *_: None))
    except Diverged as error:
        return Outcome(status="nan", error=str(error))
    except InputError as error:
        return Outcome(status="failed", error=str(error))


def _perform(order: Order, store: Store, on_epoch: OnEpoch) -> Outcome:
    experiment, name = _experiment(order, store), folder_of(order.number)
    folder, objective = RunFolder(store.path / name), order.objective
    figures: dict[str, Any] = {}
    details: dict[str, Any] = {}

    def log(metrics: dict[str, float]) -> None:
        store.push(name)
        epoch, epochs = int(metrics["epoch"]), experiment.train.epochs
        earlier_folds = 0 if experiment.train.fold else int(metrics["fold"]) - 1
        is_early = not earlier_folds and epoch < epochs
        on_epoch(earlier_folds * epochs + epoch, metrics[f"validation_{objective.watched}"], is_early)

    if order.runs_model:
        # An evaluation has no checkpoint, and its stored paths may be those of another node's scratch folder.
        if experiment.trains:
            store.pull(name)
        result = run(experiment, folder.path, log, _open_data)
        store.push(name)
        metrics = result[result["split"]]
        rows = [metrics]
        if order.suite is not None:
            # A trial that stands for one corruption is scored under it.
            rows = result["robustness"][1:]
            objective = objective.model_copy(update={"noise": "worst" if objective.noise == "worst" else "mean"})
        figures |= {key: statistics.fmean(row[key] for row in rows) for key in HEADLINE}
        figures |= {key: result["cost"][key] for key in COSTS}
        details = {
            "robustness": result["robustness"],
            "effective_samples": objective.effective_samples(metrics, rows[0]),
            "sensor_size": result["fit"]["sensor_size"],
            "inferred_size": result.get("inferred_size"),
            "data": (_request(experiment), folder.read_json(PROVENANCE)["inputs"][DATA]),
            "notes": result["notes"],
        }
    if order.measures_sensor:
        sensor_figures, notes = measure_sensor(Job.prepare(experiment, _open_data))
        figures, details = figures | sensor_figures, {"notes": notes} | details

    figures = {key: value for key, value in figures.items() if value is not None and math.isfinite(value)}
    score = objective.read(folder, figures)
    if score is None or not math.isfinite(score):
        return Outcome(status="nan", error=f"{objective} is undefined on these samples.", figures=figures, **details)
    return Outcome(status="finished", score=score, figures=figures, **details)


def _request(experiment: Experiment) -> str:
    """Equal for trials that must find the same data, also after a later version has added a setting."""
    at_default = set(keys_at_default(experiment.data))
    chosen = {key: value for key, value in dotted(experiment.data.to_table()).items() if key not in at_default}
    return hashlib.sha256(ascii((chosen, experiment.evaluate.split)).encode()).hexdigest()


def _experiment(order: Order, store: Store) -> Experiment:
    changes: dict[str, Any] = {}
    if order.weights is not None:
        changes |= {"model.weights": str(store.pull(order.weights)), "train.epochs": 0}
    if order.suite is not None:
        name = f"{SUITES}/{order.number:04d}.toml"
        write_text(store.path / name, tomli_w.dumps({"format_version": 1, **order.suite}))
        store.push(name)
        changes["evaluate.suite"] = str(store.path / name)
    return Experiment.parse(order.experiment, f"Trial {order.number}").replace(changes)

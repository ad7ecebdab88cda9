"""`run`: one experiment, from its settings to a finished run folder."""

import sys
from typing import Any

from neuroev.data.corpus import open_corpus
from neuroev.experiment.config import Experiment
from neuroev.experiment.folder import DATA, RunFolder
from neuroev.experiment.job import EpochCallback, Job, OpenData
from neuroev.experiment.provenance import describe_environment, input_fingerprints
from neuroev.files import PathLike
from neuroev.tables import printable
from neuroev.training.checkpoint import EpochMetrics


def run(
    experiment: Experiment,
    folder: PathLike,
    on_epoch: EpochCallback | None = None,
    open_data: OpenData = open_corpus,
) -> dict[str, Any]:
    """Train and evaluate in `folder`, and return what its `result.json` holds.

    A killed run carries on from its last epoch, and a finished one is only read. `on_epoch` gets each epoch's
    metrics once its checkpoint is safe. `open_data` lets a caller keep the data open across many runs.
    """
    run_folder, inputs = RunFolder(folder), input_fingerprints(experiment)
    run_folder.check_belongs_to(experiment, inputs)
    if run_folder.finished:
        _check_data_is_unchanged(experiment, run_folder, open_data)
        return run_folder.result()

    # Bad input surfaces here, before the folder is claimed, so the corrected command can use the same one.
    job = Job.prepare(experiment, open_data)
    network = job.new_network(job.fold_indices[0])
    inputs[DATA] = job.corpus.fingerprint

    with run_folder.locked():
        run_folder.check_belongs_to(experiment, inputs)
        if not run_folder.finished:
            run_folder.start(experiment, {**describe_environment(job.hardware), "inputs": inputs})
            job.finish(run_folder, network, on_epoch or (lambda metrics: None))
    return run_folder.result()


def run_with_progress(experiment: Experiment, folder: PathLike) -> dict[str, Any]:
    """`run`, with a line on stderr as it begins and after each epoch."""
    run_folder = RunFolder(folder)
    state = "finished earlier" if run_folder.finished else "resuming" if run_folder.started else "starting"
    print(f"{printable(run_folder.path.name)}: {state}", file=sys.stderr)
    return run(experiment, folder, _print_epoch)


def _print_epoch(metrics: EpochMetrics) -> None:
    print(
        f"  epoch {metrics['epoch']:>3}  loss {metrics['train_loss']:.3f}  validation loss "
        f"{metrics['validation_loss']:.3f}, accuracy {metrics['validation_accuracy']:.1%}  {metrics['seconds']:.0f} s",
        file=sys.stderr,
    )


def check(experiment: Experiment, folder: PathLike) -> None:
    """Raise whatever `run` would raise before it trains. Pretrained weights are fetched; no run is written."""
    run_folder = RunFolder(folder)
    run_folder.check_belongs_to(experiment, input_fingerprints(experiment))
    if run_folder.finished:
        _check_data_is_unchanged(experiment, run_folder, open_corpus)
    else:
        job = Job.prepare(experiment)
        job.new_network(job.fold_indices[0])
        run_folder.check_belongs_to(experiment, {DATA: job.corpus.fingerprint})


def _check_data_is_unchanged(experiment: Experiment, finished: RunFolder, open_data: OpenData) -> None:
    """Data with no root follows from the settings, and a result outlasts data that has been removed."""
    if experiment.data.root is not None and experiment.data.root.exists():
        corpus = Job.prepare(experiment.replace({"train.device": "cpu"}), open_data).corpus
        finished.check_belongs_to(experiment, {DATA: corpus.fingerprint})

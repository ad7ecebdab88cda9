"""Getting a node ready for an experiment, and checking that it is."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from neuroev.data.splits import split
from neuroev.errors import InputError
from neuroev.experiment.config import Experiment
from neuroev.experiment.folder import SEARCH
from neuroev.experiment.job import Job
from neuroev.experiment.provenance import input_fingerprints
from neuroev.tune.objective import Objective
from neuroev.tune.store import open_store


def prepare(experiment: Experiment) -> dict[str, int]:
    """Fetch pretrained weights, and build the data's cache and the kernels. Returns each split's sample count."""
    # A search reads the data both with and without what lies around an object, and each has its own cache.
    for variant in (experiment, experiment.replace({"evaluate.suite": "none"})):
        job = Job.prepare(variant)
    job.new_network(job.fold_indices[0])
    fold = job.corpus.splits.folds[job.fold_indices[0]]
    job.pipeline.inputs([job.pipeline.for_training(sample, seed=0) for sample in fold.validation[:2]])
    return job.corpus.splits.counts(fold)


def inspect_node(experiments: Sequence[Mapping[str, Any]], objective: Mapping[str, Any]) -> dict[str, Any]:
    """Raise `InputError` unless this node can read what the experiments name. Returns fingerprints of what it saw."""
    seen = {}
    for table in experiments:
        experiment = Experiment.parse(table, table["name"])
        listing = experiment.data.listing()
        Objective.parse(objective, "objective").check_classes(listing.classes)
        split(listing, experiment.data)
        names = repr((listing.classes, [(sample.id, sample.label) for sample in listing.samples]))
        samples = {"the list of samples": hashlib.sha256(names.encode(errors="backslashreplace")).hexdigest()}
        seen[experiment.name] = {
            name: digest[:16] for name, digest in (input_fingerprints(experiment) | samples).items()
        }
    return seen


def check_store(location: str) -> None:
    with open_store(location) as store:
        if not store.pull(SEARCH).exists():
            raise InputError(
                f"It cannot see {location}. Give --out a shared folder, or a URI such as s3://bucket/name."
            )

"""Scoring samples under sensor conditions."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from tqdm import tqdm

from neuroev.data.dataset import Sample
from neuroev.data.pipeline import Pipeline
from neuroev.data.suite import Condition
from neuroev.errors import InputError
from neuroev.training.batches import EvaluationBatches
from neuroev.training.hardware import Hardware


class Diverged(InputError):
    """A loss or a prediction is not a finite number."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} is NaN or infinite, so the run has stopped. "
            "Lower train.learning_rate, or set train.precision=float32."
        )


def log_probabilities(
    network: nn.Module,
    samples: Sequence[Sample],
    pipeline: Pipeline,
    conditions: Sequence[Condition],
    hardware: Hardware,
    batch_size: int,
) -> NDArray[np.float32]:
    """The network's answers, of shape (conditions, samples, classes)."""
    network.eval()
    distinct = {condition.effect: condition for condition in conditions}
    batches = EvaluationBatches(samples, pipeline, list(distinct.values()), batch_size)
    # Inside one autocast block, the weights are cast once for all batches.
    with torch.no_grad(), hardware.autocast():
        progress = tqdm(hardware.prefetch(batches), "evaluating", len(batches), unit="batch", leave=False, disable=None)
        answers = [hardware.logits(network, inputs).log_softmax(dim=1) for item in progress for inputs in item]
    by_effect = {effect: torch.cat(answers[first :: len(distinct)]) for first, effect in enumerate(distinct)}
    scores = torch.stack([by_effect[condition.effect] for condition in conditions])
    if scores.isnan().any():
        raise Diverged("A prediction")
    return scores.cpu().numpy()

"""Pictures of samples before and after noise, stored so that a report needs no data."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neuroev.data.dataset import Sample
from neuroev.data.pipeline import Pipeline
from neuroev.data.suite import Condition
from neuroev.experiment.folder import MISTAKES, PREVIEW, RunFolder
from neuroev.experiment.results import Scored
from neuroev.geometry import binned
from neuroev.pictures import Canvas
from neuroev.training.batches import evenly_spaced, labels_of

CANDIDATES = 9
MOST_MISTAKES = 6
LONGEST_SIDE_PX = 320


def write_preview(
    folder: RunFolder, samples: Sequence[Sample], pipeline: Pipeline, conditions: Sequence[Condition]
) -> None:
    """Draw a sample of middling activity under each corruption's last level."""
    candidates = sorted(evenly_spaced(samples, CANDIDATES), key=lambda sample: len(sample.load()))
    sample = candidates[len(candidates) // 2]
    strongest = list({condition.corruption: condition for condition in conditions}.values())
    folder.write_arrays(
        PREVIEW,
        pictures=_pictures(sample, pipeline, strongest),
        corruption=[condition.corruption for condition in strongest],
        level=[condition.level for condition in strongest],
        sample=sample.id,
        label=sample.label,
    )


def write_mistakes(folder: RunFolder, scored: Scored, pipeline: Pipeline, conditions: Sequence[Condition]) -> None:
    """Draw samples that were right when clean and wrong in noise."""
    answers = scored.log_probabilities.argmax(axis=2)
    chosen = _telling_mistakes(answers == labels_of(scored.samples), conditions)
    samples = [scored.samples[sample] for _, sample in chosen]
    noisy = [conditions[condition] for condition, _ in chosen]
    folder.write_arrays(
        MISTAKES,
        pictures=[_pictures(s, pipeline, [conditions[0], c]) for s, c in zip(samples, noisy, strict=True)],
        corruption=[condition.corruption for condition in noisy],
        level=[condition.level for condition in noisy],
        sample=[sample.id for sample in samples],
        label=labels_of(samples),
        predicted=[answers[pair] for pair in chosen],
    )


def _telling_mistakes(correct: NDArray[np.bool_], conditions: Sequence[Condition]) -> list[tuple[int, int]]:
    """(condition, sample) for the corruptions that spoil most answers, with what real cameras reach coming first."""
    spoiled = correct[0] & ~correct
    chosen: dict[str, tuple[int, int]] = {}
    for index in sorted(range(len(conditions)), key=lambda index: (conditions[index].stress, -spoiled[index].sum())):
        if spoiled[index].any() and conditions[index].corruption not in chosen:
            # The sample that least else spoils says most about this corruption.
            sample = np.where(spoiled[index], spoiled.sum(axis=0), np.inf).argmin()
            chosen[conditions[index].corruption] = index, int(sample)
    return list(chosen.values())[:MOST_MISTAKES]


def _pictures(sample: Sample, pipeline: Pipeline, conditions: Sequence[Condition]) -> list[NDArray[np.uint8]]:
    sensed, canvases = pipeline.sensed(sample), []
    for condition in conditions:
        events = pipeline.corrupted(sensed, condition)
        events = binned(events, -(-max(events.size) // LONGEST_SIDE_PX))
        canvases.append(Canvas(*events.size))
        canvases[-1].add(events)
    # The first one's scale for all, or lost events would not show.
    return [canvas.paint(canvases[0].full_count()) for canvas in canvases]

"""What all denoisers share: the score."""

from abc import abstractmethod
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from neuroev.events import Cause, Columns, Events
from neuroev.kernels import kernel
from neuroev.sensors.stage import Context, Stage
from neuroev.sensors.thin import thin

Judge = Callable[[Columns], NDArray[np.bool_]]
_RECORDED, _SIGNAL = int(Cause.RECORDED), int(Cause.SIGNAL)
# So that a sum fits 16 bits, of which a vector holds four times as many.
_COUNTED_AT_ONCE = 2**15


class Denoiser(Stage):
    """A filter that is scored in the account, as far as the events' causes are known.

    `recall` is the share of signal kept, `precision` the share of signal among the labelled events kept, and
    `noise_removed` the share of labelled noise dropped. Nobody knows whether a recorded event is signal, so
    those count only towards `recorded_kept`.
    """

    @abstractmethod
    def judge(self, context: Context) -> Judge:
        """A function that is given each chunk's events in turn, and says which to keep."""

    def stream(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]:
        judge = self.judge(context)
        counts = np.zeros((2, 3), np.int64)
        for chunk in chunks:
            cleaned = thin(chunk, judge(chunk.columns), context)
            _count_causes((chunk.cause, cleaned.cause), counts)
            context.tally.figures.update(_scores(*counts.tolist()))
            yield cleaned


def _scores(taken: list[int], kept: list[int]) -> dict[str, float]:
    (recorded, signal, noise), (recorded_kept, signal_kept, noise_kept) = taken, kept
    shares = {
        "precision": (signal_kept, signal_kept + noise_kept if signal else 0),
        "recall": (signal_kept, signal),
        "noise_removed": (noise - noise_kept, noise),
        "recorded_kept": (recorded_kept, recorded),
    }
    return {name: part / whole for name, (part, whole) in shares.items() if whole}


@kernel
def _count_causes(taken_and_kept: tuple[NDArray[np.uint8], ...], counts: NDArray[np.int64]) -> None:
    """Add to the counts of recorded, signal and noise events, in a row for each array of causes."""
    for row, causes in enumerate(taken_and_kept):
        for first in range(0, len(causes), _COUNTED_AT_ONCE):
            part, recorded, signal = causes[first : first + _COUNTED_AT_ONCE], np.uint16(0), np.uint16(0)
            for i in range(len(part)):
                recorded = np.uint16(recorded + (part[i] == _RECORDED))
                signal = np.uint16(signal + (part[i] == _SIGNAL))
            counts[row, 0] += recorded
            counts[row, 1] += signal
            counts[row, 2] += len(part) - recorded - signal

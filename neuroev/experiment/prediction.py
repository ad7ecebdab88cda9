"""Using a trained run on new recordings."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, Unpack, cast

import torch
from torch import nn

from neuroev import io
from neuroev.data.fitting import Fit
from neuroev.data.recordings import READING_KEYS
from neuroev.errors import InputError
from neuroev.events import Events
from neuroev.experiment.comparing import kinds_named
from neuroev.experiment.folder import RunFolder
from neuroev.files import PathLike
from neuroev.models.model import AnyModel, Model, Task
from neuroev.models.spiking import SpikingNetwork, stream_scores
from neuroev.models.weights import load_weights, stored_task
from neuroev.sensors import Sensor
from neuroev.sensors.stage import AnyStage
from neuroev.settings import Settings
from neuroev.training.hardware import Hardware
from neuroev.training.settings import Train
from neuroev.windows import sliding_windows

MIN_CONFIDENCE = 0.5


@dataclass(frozen=True)
class Prediction:
    start_us: int
    end_us: int
    # None stands for "nothing": no events, or no class that is likely enough.
    label: str | None
    confidence: float
    probabilities: dict[str, float]


class _Stored(Settings):
    model: AnyModel
    train: Train
    denoisers: tuple[AnyStage, ...]


@dataclass(frozen=True)
class Predictor:
    """A finished run's model. Recordings must come from a sensor of the size that it was trained on."""

    model: Model
    network: nn.Module
    task: Task
    denoisers: Sensor
    fit: Fit
    hardware: Hardware
    reading: Mapping[str, Any]
    min_confidence: float = MIN_CONFIDENCE

    @classmethod
    def load(
        cls,
        run: PathLike,
        min_confidence: float = MIN_CONFIDENCE,
        device: str = "auto",
        fold: int = 1,
        allow_plugins: bool = False,
    ) -> Self:
        """A run whose model is a user's `module:Class` imports that module, so it needs `allow_plugins`."""
        if not 0 <= min_confidence <= 1:
            raise InputError(f"The least confidence must be from 0 to 1, not {min_confidence}.")
        folder = RunFolder(run)
        result, config = folder.result(), folder.config()
        plugins = [kind for kind in kinds_named([config["model"], config["denoisers"]]) if ":" in kind]
        if plugins and not allow_plugins:
            raise InputError(
                f"{folder.path} would import the code '{plugins[0]}'. "
                "If you trust it, pass allow_plugins=True (--allow-plugins)."
            )
        folds = result["folds"]
        if not 1 <= fold <= len(folds):
            raise InputError(f"{folder.path} has folds 1 to {len(folds)}, not {fold}.")
        trained_here = {"weights": folder.of_fold(fold - 1, len(folds))} if folds[0]["epochs"] else {}
        table = {"model": config["model"] | trained_here, "train": {"device": device}, "denoisers": config["denoisers"]}
        stored = _Stored.parse(table, str(run))
        weights = stored.model.weights
        task = stored_task(weights) if weights else None
        task = task or Task(tuple(result["classes"]), tuple(result["size"]), result["duration_us"])
        hardware = Hardware.choose(stored.train)
        with hardware.seeded(0):
            network = stored.model.build(task)
        if weights:
            load_weights(network, task, weights)
        data, fit = config["data"], Fit(**result["fit"] | {"sensor_size": tuple(result["fit"]["sensor_size"])})
        reading = {key: data[key] for key in READING_KEYS if key in data}
        network = hardware.place(network).eval()
        return cls(stored.model, network, task, Sensor(stored.denoisers), fit, hardware, reading, min_confidence)

    def __call__(self, events: Events) -> Prediction:
        """Classify `events` as one sample."""
        fitted = self._fitted(self.denoisers(events))
        with torch.no_grad():
            logits = self.hardware.logits(self.network, [r.collate([fitted]) for r in self.model.inputs()])
        return self._prediction(events.start_us, events.end_us, logits[0], has_events=len(fitted) > 0)

    def windows(
        self, chunks: Events | Iterable[Events], window_us: int | None = None, stride_us: int | None = None
    ) -> Iterator[Prediction]:
        """Classify a long recording or stream, window by window, in bounded memory.

        By default a window is as long as the median training sample and moves on by half its length, and a
        recording of up to twice that length is one sample.
        """
        whole_up_to_us = 2 * self.task.duration_us if window_us is None and stride_us is None else 0
        window_us = self.task.duration_us if window_us is None else window_us
        stride_us = -(-window_us // 2) if stride_us is None else stride_us
        stream = [chunks] if isinstance(chunks, Events) else chunks
        return map(self, sliding_windows(stream, window_us, stride_us, whole_up_to_us))

    def steps(self, chunks: Events | Iterable[Events]) -> Iterator[Prediction]:
        """Run a spiking model step by step, keeping its state. Each answer spans the time that it rests on."""
        # The chunks that an answer may still rest on, so that one resting on no events is "nothing".
        recent: deque[Events] = deque()

        def fitted() -> Iterator[Events]:
            for chunk in self.denoisers.stream(chunks):
                recent.append(self._fitted(chunk))
                yield recent[-1]

        for end_us, logits in stream_scores(self.network, fitted()):
            start_us = max(recent[0].start_us, end_us - cast(SpikingNetwork, self.network).duration_us)
            while recent[0].end_us <= start_us:
                recent.popleft()
            has_events = any(len(chunk.window(start_us, end_us)) for chunk in recent)
            yield self._prediction(start_us, end_us, torch.from_numpy(logits), has_events)

    def open(self, path: PathLike, size: tuple[int, int] | None = None, **options: Unpack[io.ReadOptions]) -> io.Stream:
        """A file as a stream, read as the training files were."""
        if size not in (None, self.fit.sensor_size):
            raise self._other_size(str(path), size)
        stream = io.stream(path, self.fit.sensor_size, **{**self.reading, **options})
        if stream.findings.stated_size not in (None, self.fit.sensor_size):
            raise self._other_size(str(path), stream.findings.stated_size)
        return stream

    def _fitted(self, events: Events) -> Events:
        if events.size != self.fit.sensor_size:
            raise self._other_size("The recording", events.size)
        return self.fit(events)

    def _other_size(self, name: str, size: tuple[int, int] | None) -> InputError:
        return InputError(
            f"{name} is from a sensor of {size} pixels, but the model was trained on {self.fit.sensor_size}. "
            "Cut it to that size with neuroev.geometry.crop or binned, or train on this sensor."
        )

    def _prediction(self, start_us: int, end_us: int, logits: torch.Tensor, has_events: bool) -> Prediction:
        probabilities = dict(zip(self.task.classes, logits.softmax(dim=0).tolist(), strict=True))
        label, confidence = max(probabilities.items(), key=lambda item: item[1])
        sure = has_events and confidence >= self.min_confidence
        return Prediction(start_us, end_us, label if sure else None, confidence, probabilities)


def predict(run: PathLike, path: PathLike, min_confidence: float = MIN_CONFIDENCE) -> list[Prediction]:
    """A run's answers for one file, window by window. `Predictor` has more options, and loads the model once."""
    predictor = Predictor.load(run, min_confidence)
    with predictor.open(path) as stream:
        return list(predictor.windows(stream))

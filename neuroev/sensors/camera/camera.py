"""`Camera`: a pixel array and the readout behind it."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroev.events import CHUNK_EVENTS, Events
from neuroev.files import PathLike
from neuroev.sensors.account import Account, Tally
from neuroev.sensors.camera.array import PixelArray
from neuroev.sensors.camera.estimate import Estimator, too_many_events
from neuroev.sensors.camera.frames import BATCH_PIXELS, Frames, batches, stacked
from neuroev.sensors.camera.light import Encoding, dark_share, log_light
from neuroev.sensors.camera.state import build_chip, tabled_laws
from neuroev.sensors.camera.survey import sample_of
from neuroev.sensors.camera.video import Video
from neuroev.sensors.chain import stages_after_pixel
from neuroev.sensors.pixel.refractory import Refractory
from neuroev.sensors.profile import Profile, ProfileSource
from neuroev.sensors.sensor import MAX_NOISE_IN_MEMORY, MAX_NOISE_PER_CHUNK, Sensor, SensorStream
from neuroev.sensors.stage import Stage

# The start of a video says little about the rest.
_LEAST_PROGRESS = 0.05


class Camera:
    """An event camera that watches frames. It has as many pixels as the frames do.

    Integer images are read as sRGB and floats as linear light, both with white at their full scale (1 for floats);
    `encoding` says otherwise. Mid-grey, a linear 0.18, puts the profile's `lux` on the chip.
    `chip_seed` fixes the chip (mismatch, hot pixels), and `seed` drives the noise in time.
    """

    def __init__(self, profile: ProfileSource, chip_seed: int = 0) -> None:
        self.profile = Profile.load(profile)
        self._readout = Sensor(_readout_stages(self.profile), chip_seed)
        self.chip_seed = self._readout.chip_seed
        self._laws, self._estimator = tabled_laws(self.profile), Estimator(self.profile)
        self._chips: dict[tuple[int, int], NDArray[np.void]] = {}

    @classmethod
    def load(cls, name_or_path: ProfileSource, /, chip_seed: int = 0, **overrides: Any) -> Self:
        """A built-in profile or a TOML file, with overrides such as `lux=5` or `threshold_on=0.3`."""
        return cls(Profile.load(name_or_path, **overrides), chip_seed)

    def __repr__(self) -> str:
        return f"<Camera {self.profile.name} at {self.profile.lux:g} lux, chip_seed={self.chip_seed}>"

    def record(self, images: ArrayLike, t_us: ArrayLike, seed: int = 0, encoding: Encoding | None = None) -> Events:
        """The events of (n, height, width) or RGB images taken at `t_us`, over `[t_us[0], t_us[-1] + 1)`."""
        frames = stacked(images, t_us)
        expected = self._estimate(*frames, encoding)
        if expected > MAX_NOISE_IN_MEMORY:
            raise too_many_events(expected, "in memory (Camera.stream holds none)", MAX_NOISE_IN_MEMORY)
        # Nobody waits for the first events here, so the readout is spared its cost for many small chunks.
        chunks = self._expose([frames], seed, encoding, Tally("pixel"), least_events=CHUNK_EVENTS // 2)
        return Events.join(self._readout.stream(chunks, seed), expected_events=int(1.2 * expected))

    def record_video(self, path: PathLike, seed: int = 0, encoding: Encoding | None = None, **options: Any) -> Events:
        """The events of a video file. The options are those of `Video`, such as `size` or `max_side_px`."""
        return Events.join(self.stream(Video(path, **options), seed, encoding, MAX_NOISE_IN_MEMORY))

    def stream(
        self,
        frames: Iterable[Frames | tuple[ArrayLike, ArrayLike]],
        seed: int = 0,
        encoding: Encoding | None = None,
        most_events: float = MAX_NOISE_PER_CHUNK,
    ) -> SensorStream:
        """The same events as `record`, in bounded memory, from `(image, t_us)` pairs, stacks of them, or a `Video`.

        A `Video` is refused as soon as it is on course to give more than `most_events`.
        """
        tally = Tally("pixel")
        chunks = self._expose(frames, seed, encoding, tally)
        if isinstance(frames, Video):
            chunks = self._while_on_course(chunks, frames, tally, most_events)
        stream = self._readout.stream(chunks, seed)
        return SensorStream(stream, Account([tally, *stream.account]))

    def _expose(
        self, frames: Iterable[Any], seed: int, encoding: Encoding | None, tally: Tally, least_events: int = 0
    ) -> Iterator[Events]:
        source = batches(frames, encoding, dark_share(self.profile))
        first = next(source)
        size = first.width, first.height
        if size not in self._chips:
            self._chips[size] = build_chip(self.profile, *size, self.chip_seed)
        array = PixelArray(self.profile, self._estimator, self._chips[size], self._laws, first, seed, tally)
        yield from array.stream(source, least_events)

    def _while_on_course(self, chunks: Iterator[Events], video: Video, tally: Tally, most: float) -> Iterator[Events]:
        for chunk in chunks:
            steady = self._expected(chunk.width * chunk.height, 0, np.array([video.duration_us]))
            count = max(steady, tally.added / max(video.progress, _LEAST_PROGRESS))
            if count > most:
                raise too_many_events(count, f"from {video.path}", most)
            yield chunk

    def _expected(self, pixels: int, change: NDArray[Any] | float, lengths_us: NDArray[Any]) -> float:
        from_stages = self._readout.added_rate_hz(pixels) * 1e-6 * lengths_us.sum()
        return float(pixels * self._estimator.per_pixel(change, lengths_us).sum() + from_stages)

    def _estimate(self, images: NDArray[Any], t_us: NDArray[np.int64], encoding: Encoding | None) -> float:
        """About how many events the frames will give, from a sample of their pixels."""
        pixels, lengths_us = math.prod(images.shape[1:3]), np.maximum(np.diff(t_us), 0)
        if images.size <= BATCH_PIXELS:
            return self._expected(pixels, 0, lengths_us)
        y, x = np.divmod(sample_of(pixels), images.shape[2])
        # Bad values are reported later, with their place.
        with np.errstate(all="ignore"):
            sampled = log_light(images[:, y, x][:, None], encoding, dark_share(self.profile))
            change = np.nan_to_num(np.abs(np.diff(sampled, axis=0)), posinf=0).mean(axis=1)
        return self._expected(pixels, change, lengths_us)


def _readout_stages(profile: Profile) -> list[Stage]:
    """Shot noise is made beside the signal, so the two have yet to blind each other."""
    stages, period_us = stages_after_pixel(profile), profile.pixel.refractory_us
    if profile.noise.shot_rate_hz and period_us and not any(isinstance(stage, Refractory) for stage in stages):
        return [Refractory(period_us=period_us, noise_only=True), *stages]
    return stages

"""`Sensor`: a chain of stages."""

import copy
import itertools
import operator
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Self

from neuroev.errors import InputError
from neuroev.events import CHUNK_EVENTS, Events, abutting
from neuroev.kernels import keep_freed_memory
from neuroev.sensors.account import Account, Tally
from neuroev.sensors.chain import stages_for
from neuroev.sensors.chip import chip_key
from neuroev.sensors.collect import Collector
from neuroev.sensors.draws import derive_key
from neuroev.sensors.profile import Profile, ProfileSource
from neuroev.sensors.stage import Context, Stage

# Ten times the peak of the fastest camera sold.
MAX_NOISE_RATE_HZ = 1e10
# 7 GB of columns.
MAX_NOISE_IN_MEMORY = 5e8
# Over 100 GB of columns.
MAX_NOISE_IN_A_FILE = 1e10
# Hours of work.
MAX_NOISE_PER_CHUNK = 1e11


class SensorStream(Iterator[Events]):
    """A sensor's output chunks. `account` is up to date with the chunks taken so far."""

    def __init__(self, chunks: Iterator[Events], account: Account) -> None:
        self._chunks = chunks
        self.account = account

    def __next__(self) -> Events:
        return next(self._chunks)


class Sensor:
    """Stages applied in order. `chip_seed` fixes the chip (hot pixels, mismatch); `seed` drives the noise in time."""

    def __init__(self, stages: Iterable[Stage] = (), chip_seed: int = 0, notes: Iterable[str] = ()) -> None:
        self.stages = tuple(stages)
        # Sentences on what the stages leave undone, to show beside any result.
        self.notes = tuple(notes)
        self.chip_seed = _checked_seed("chip_seed", chip_seed)
        seen: Counter[str] = Counter()
        # Draws depend on a stage's kind and occurrence, not its position, so adding another stage changes none.
        self._identities: list[tuple[str, int]] = []
        for stage in self.stages:
            if not isinstance(stage, Stage):
                raise InputError(f"A sensor is made of stages such as Dropout(probability=0.1), not {stage!r}.")
            kind = stage.kind()
            self._identities.append((kind, seen[kind]))
            seen[kind] += 1
        self._chip_keys = [chip_key(self.chip_seed, *identity) for identity in self._identities]
        self._built: dict[tuple[int, int, int], dict[str, Any]] = {}

    @classmethod
    def load(
        cls,
        name_or_path: ProfileSource,
        /,
        chip_seed: int = 0,
        recorded_with: ProfileSource | None = None,
        **overrides: Any,
    ) -> Self:
        """A camera's whole chain: `Sensor.load("davis346", lux=5)`. See `Profile.load` for the overrides."""
        return cls.from_profile(Profile.load(name_or_path, **overrides), recorded_with, chip_seed)

    @classmethod
    def from_profile(cls, profile: Profile, recorded_with: ProfileSource | None = None, chip_seed: int = 0) -> Self:
        """The stages of `profile` in physical order. Given the input's own camera and light, only the difference."""
        stages, notes = stages_for(profile, None if recorded_with is None else Profile.load(recorded_with))
        return cls(stages, chip_seed, notes)

    def __repr__(self) -> str:
        return f"Sensor({list(self.stages)}, chip_seed={self.chip_seed})"

    def __call__(self, events: Events, seed: int = 0) -> Events:
        return self.apply(events, seed)[0]

    def apply(self, events: Events, seed: int = 0) -> tuple[Events, Account]:
        """The sensor's output for a whole recording, and what each stage added and dropped."""
        if not isinstance(events, Events):
            raise InputError(f"A sensor takes Events, not a {type(events).__name__}. For chunks, use sensor.stream.")
        keep_freed_memory()
        seed, account = _checked_seed("seed", seed), self.new_account()
        expected = len(events) + int(1.1 * self._expected_noise(events, MAX_NOISE_IN_MEMORY))
        # The recording is whole, so its end is final even if it was inferred.
        whole = events.with_columns(events.columns) if events.end_is_inferred else events
        if expected <= CHUNK_EVENTS:
            return self._stage_by_stage(whole, seed, account), account
        collector = Collector(expected)
        # Small chunks stay in the cache from one stage to the next. A lone stage gains more from fewer calls.
        chunks = whole.chunks(CHUNK_EVENTS * (4 if len(self.stages) == 1 else 1))
        return collector.join(self._run(chunks, seed, account, whole.end_us, collector)), account

    def stream(self, chunks: Events | Iterable[Events], seed: int = 0) -> SensorStream:
        """The same events as one call on the whole recording, in bounded memory."""
        keep_freed_memory()
        account = self.new_account()
        source = [chunks] if isinstance(chunks, Events) else chunks
        return SensorStream(self._run(self._admit(source), _checked_seed("seed", seed), account), account)

    def without_last(self, count: int) -> Self:
        """The earlier stages alone, with the same draws and the tables that are already built."""
        shorter, length = copy.copy(self), len(self.stages) - count
        shorter.stages, shorter._identities = self.stages[:length], self._identities[:length]
        return shorter

    def added_rate_hz(self, pixels: int) -> float:
        """About how many noise events a second the stages add to an array of that many pixels."""
        return sum([stage.added_rate_hz(pixels) for stage in self.stages])

    def new_account(self) -> Account:
        return Account([Tally(kind) for kind, _ in self._identities])

    def context(
        self, position: int, size: tuple[int, int], start_us: int, seed: int, tally: Tally, end_us: int | None = None
    ) -> Context:
        """What the stage at `position` is told about a stream."""
        key = derive_key("noise", seed, *self._identities[position])
        built = self._built.setdefault((position, *size), {})
        return Context(*size, start_us, key, self._chip_keys[position], tally, built, end_us)

    def _stage_by_stage(self, events: Events, seed: int, account: Account) -> Events:
        """`_run` for a recording that fits one chunk, where linking the stages would cost as much as running them."""
        for position, tally in enumerate(account):
            context = self.context(position, events.size, events.start_us, seed, tally, events.end_us)
            tally.taken = len(events)
            chunks = list(self.stages[position].stream(iter((events,)), context))
            events = chunks[0] if len(chunks) == 1 else Events.join(chunks)
            tally.emitted = len(events)
        return events

    def _run(
        self,
        stream: Iterator[Events],
        seed: int,
        account: Account,
        end_us: int | None = None,
        collector: Collector | None = None,
    ) -> Iterator[Events]:
        first = next(stream, None)
        if first is None:
            return
        stream = itertools.chain([first], stream)
        for position, (stage, tally) in enumerate(zip(self.stages, account, strict=True)):
            context = self.context(position, first.size, first.start_us, seed, tally, end_us)
            if collector and tally is account[-1]:
                context.lend = collector.lend
            stream = _count_emitted(stage.stream(_count_taken(stream, tally), context), tally)
        yield from stream

    def _admit(self, chunks: Iterable[Events]) -> Iterator[Events]:
        for chunk in abutting(chunks):
            self._expected_noise(chunk, MAX_NOISE_PER_CHUNK)
            yield from chunk.chunks()

    def _expected_noise(self, events: Events, limit: float) -> float:
        rate_hz = self.added_rate_hz(events.width * events.height)
        if rate_hz:
            refuse_absurd(rate_hz, events.duration_us, events.size, limit)
        return rate_hz * events.duration_us * 1e-6


def refuse_absurd(rate_hz: float, duration_us: int, size: tuple[int, int], limit: float = MAX_NOISE_PER_CHUNK) -> None:
    """Raise if noise of `rate_hz` over the whole array is more than could be made. The message has the estimate."""
    count = rate_hz * duration_us * 1e-6
    if rate_hz > MAX_NOISE_RATE_HZ or count > limit:
        raise InputError(
            f"These settings would add about {count:.2g} events ({rate_hz:.2g} a second on {size[0]} x {size[1]} "
            f"pixels, for {duration_us * 1e-6:.3g} s). The limits are {limit:.0e} at once and "
            f"{MAX_NOISE_RATE_HZ:.0e} a second. Lower the rates, which are per pixel, or take a shorter stretch."
        )


def _checked_seed(name: str, seed: int) -> int:
    try:
        return operator.index(seed)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {seed!r}.") from None


def _count_taken(chunks: Iterator[Events], tally: Tally) -> Iterator[Events]:
    for chunk in chunks:
        tally.taken += len(chunk)
        yield chunk


def _count_emitted(chunks: Iterator[Events], tally: Tally) -> Iterator[Events]:
    for chunk in chunks:
        tally.emitted += len(chunk)
        yield chunk

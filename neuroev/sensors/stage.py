"""The contract that every sensor effect follows."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BeforeValidator, PlainSerializer

from neuroev.events import Columns, Events
from neuroev.sensors.account import Tally
from neuroev.settings import Component

T = TypeVar("T")
# A kind is also the name of its module and, in CamelCase, of its class.
_KINDS = {
    "pixel": (
        "background_activity",
        "bandwidth",
        "dark_current",
        "dead_pixels",
        "flicker",
        "hot_pixels",
        "latency",
        "leak",
        "rebound",
        "refractory",
        "shot_noise",
        "threshold",
    ),
    "readout": ("clock_error", "queue_arbiter", "rate_controller", "row_burst_arbiter", "scan_arbiter", "tick"),
    "link": ("bit_errors", "burst_loss", "link_limit", "polarity_flip", "stall"),
    "stress": ("dropout", "jitter", "occlusion", "shift", "spatial_jitter"),
    "denoise": ("activity_filter", "correlation_filter", "hot_pixel_filter"),
}


# Not frozen, which would triple the cost of making one for each stage of each small sample.
@dataclass(slots=True)
class Context:
    """What one stage knows about one stream."""

    width: int
    height: int
    # Slots, ticks and phases count from here.
    start_us: int
    # Keys for `draw_at`: one for noise in time, one for what is fixed in the chip.
    key: int
    chip_key: int
    tally: Tally
    _built: dict[str, Any]
    # Known only for a whole recording. It lets a stage hand over its last events without a further chunk.
    end_us: int | None = None
    # For the last stage of a whole recording: room for its output in the result itself. `thin` uses it.
    lend: Callable[[int], Columns | None] | None = None

    @property
    def pixels(self) -> int:
        return self.width * self.height

    def chunk(self, columns: Columns, start_us: int, end_us: int) -> Events:
        """Time-ordered columns as a chunk of this stream. They are not checked."""
        return Events.trusted(columns, self.width, self.height, start_us, end_us)

    def once(self, name: str, build: Callable[[], T]) -> T:
        """A table or per-pixel map, built once per sensor and size. It must not depend on `key` or be changed."""
        if name not in self._built:
            self._built[name] = build()
        return self._built[name]


class Stage(Component):
    """One effect on a stream of events. Its fields are its parameters, and it holds no state.

    `stream` takes chunks whose spans abut and yields such chunks over the same span. What it yields must
    not depend on where the chunks were cut, and it counts what it adds or drops in `context.tally`.
    """

    built_in: ClassVar[Mapping[str, str]] = {
        kind: f"neuroev.sensors.{group}.{kind}:{kind.title().replace('_', '')}"
        for group, kinds in _KINDS.items()
        for kind in kinds
    }

    @abstractmethod
    def stream(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]: ...

    def added_rate_hz(self, pixels: int) -> float:
        """About how many events a second the stage adds over the whole array, so that absurd runs are refused."""
        return 0.0


# For a settings field that holds any stage, written in TOML as `{ kind = "dropout", probability = 0.1 }`.
AnyStage = Annotated[Stage, BeforeValidator(Stage.from_table), PlainSerializer(Stage.to_table)]

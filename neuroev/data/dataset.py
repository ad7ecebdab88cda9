"""What every data set tells the pipeline."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator, Field, NonNegativeInt, PlainSerializer

from neuroev.errors import InputError
from neuroev.events import MAX_SIDE_PX, Events
from neuroev.sensors.profile import AnyProfile, Profile
from neuroev.settings import AbsolutePath, Component

SplitName = Literal["train", "validation", "test"]
Share = Annotated[float, Field(gt=0, lt=1)]
Side = Annotated[int, Field(ge=1, le=MAX_SIDE_PX)]


@dataclass(frozen=True)
class Sample:
    """One labelled clip. Its callables must pickle, since worker processes receive them."""

    # Unique and the same on every machine: it seeds the sample's noise.
    id: str
    label: int
    load: Callable[[], Events]
    # Set where the data set has its own split.
    split: SplitName | None = None
    # A recording session or subject. A group is never divided between splits.
    group: str | None = None
    # Cuts the object out, after the physical sensor effects and before the other corruptions.
    cut: Callable[[Events], Events] | None = None


class Listing(NamedTuple):
    classes: tuple[str, ...]
    samples: Sequence[Sample]
    # What a reader of the results must know: that the data is synthetic, which files were skipped.
    notes: tuple[str, ...] = ()
    # A split kept for comparison with a paper. Copies across it are then noted, not refused.
    may_leak: bool = False
    # Set where no file states the sensor size, so that it depends on which samples were read.
    inferred_size: tuple[int, int] | None = None

    def with_notes(self, *notes: str) -> "Listing":
        return self._replace(notes=(*self.notes, *notes))


class Fold(NamedTuple):
    train: list[Sample]
    validation: list[Sample]


class Splits(NamedTuple):
    folds: list[Fold]
    test: list[Sample]

    def samples(self) -> list[Sample]:
        """Each sample once."""
        parts = [*(part for fold in self.folds for part in fold), self.test]
        return list({sample.id: sample for part in parts for sample in part}.values())

    def counts(self, fold: Fold) -> dict[str, int]:
        return {"train": len(fold.train), "validation": len(fold.validation), "test": len(self.test)}

    def mapped(self, change: Callable[[list[Sample]], list[Sample]]) -> "Splits":
        """With `change` applied to each training, validation and test list."""
        return Splits([Fold(change(fold.train), change(fold.validation)) for fold in self.folds], change(self.test))

    def replaced(self, samples: Iterable[Sample]) -> "Splits":
        """With each sample replaced by the one of the same id, or left out if there is none."""
        by_id = {sample.id: sample for sample in samples}
        return self.mapped(lambda part: [by_id[sample.id] for sample in part if sample.id in by_id])


class Dataset(Component):
    """A data set's settings. The fields here apply to every kind."""

    built_in: ClassVar[Mapping[str, str]] = {
        "street": "neuroev.data.street:Street",
        "folder": "neuroev.data.folder:Folder",
        "manifest": "neuroev.data.manifest:Manifest",
        "video": "neuroev.data.video:Videos",
        "tonic": "neuroev.data.tonic_set:TonicSet",
        "asldvs": "neuroev.data.published.asldvs:AslDvs",
        "bullying10k": "neuroev.data.published.bullying10k:Bullying10k",
        "cifar10dvs": "neuroev.data.published.cifar10dvs:Cifar10Dvs",
        "dvsgesture": "neuroev.data.published.dvsgesture:DvsGesture",
        "gen1": "neuroev.data.published.gen1:Gen1",
        "ncaltech101": "neuroev.data.published.ncaltech101:NCaltech101",
        "ncars": "neuroev.data.published.ncars:NCars",
        "nmnist": "neuroev.data.published.nmnist:NMnist",
        "pokerevent": "neuroev.data.published.pokerevent:PokerEvent",
    }

    root: AbsolutePath | None = None
    # The sensor's (width, height), for files that do not state it.
    size: tuple[Side, Side] | None = None
    # The camera and light behind the recordings, so that their noise is not added a second time.
    recorded_with: AnyProfile | None = None

    # Shares of the whole set, used where it has no such split of its own.
    validation_share: Share = 0.15
    test_share: Share = 0.15
    # Above 1, everything but the test split is cross-validated in this many folds.
    folds: Annotated[int, Field(ge=1, le=1000)] = 1
    # Apart from the experiment's seed, so that runs with different seeds are scored on the same samples.
    split_seed: int = 0

    # The (x, y, width, height) to keep, and then how many pixels a side to merge. Both follow the sensor effects.
    roi: tuple[NonNegativeInt, NonNegativeInt, Side, Side] | None = None
    # Unset, a sensor larger than a model can take is binned by the least factor that fits.
    binning: Side | None = None

    @abstractmethod
    def listing(self) -> Listing:
        """The classes and samples, found without loading any events."""

    def prepare(self, listing: Listing) -> Listing:
        """A chance to look at the samples that the run will use, and to return them ready to load at one size.

        With `evaluate.split=validation`, the test samples are not among them. A sample left out is not used.
        """
        return listing

    def refine(self, splits: Splits, whole_arrays: bool) -> tuple[Splits, list[str]]:
        """A last look at the prepared splits, for what depends on them, with notes for the result.

        `whole_arrays` says whether physical effects will run, and so need the events around a sample's `cut` too.
        """
        return splits, []

    def source_profile(self) -> Profile | None:
        """The camera whose effects the samples already hold, if it is known."""
        return self.recorded_with

    def existing_root(self, expected: str) -> AbsolutePath:
        """`root`, or an error that says what should be there."""
        if self.root is None:
            raise InputError(f"data.root is not set. Add data.root=FOLDER. {expected}")
        if not self.root.is_dir():
            raise InputError(f"data.root: there is no folder {self.root}. {expected}")
        return self.root


AnyDataset = Annotated[Dataset, BeforeValidator(Dataset.from_table), PlainSerializer(Dataset.to_table)]

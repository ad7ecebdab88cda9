"""`Search`: everything that decides a search, and what each kind must supply."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from neuroev.data.suite import Suite
from neuroev.errors import InputError
from neuroev.experiment.config import Experiment
from neuroev.files import PathLike
from neuroev.settings import Component, Settings
from neuroev.tune.findings import Findings, cell, describe
from neuroev.tune.loading import FORMAT_VERSION, resolve
from neuroev.tune.objective import PER_CLASS, SENSOR_FIGURES, Objective
from neuroev.tune.space import Dimension, Point, Range, Space, dotted, extremes_of, moved
from neuroev.tune.trials import Proposal, Trial, finished

MOST_TRIALS = 100_000
# Trials that differed in these would be scored on different samples, and could learn from each other's test data.
SPLIT_KEYS = (
    *("data.validation_share", "data.test_share", "data.split_seed", "data.folds", "data.split"),
    *("data.session_pattern", "train.fold", "evaluate.split"),
)
# Ray counts resources in steps of this size.
LEAST_SHARE = 1e-4


class Resources(Settings):
    """What one trial takes. Trials with a fraction of a GPU share one, and nothing limits the memory of each."""

    cpus: Annotated[float, Field(ge=LEAST_SHARE)] = 1
    # Left out, one where there are any and the device is not `cpu`.
    gpus: Annotated[float, Field(ge=0)] | None = None
    # Left out, as many trials run at once as fit on the nodes that are there at the start.
    concurrent: PositiveInt | None = None

    @field_validator("gpus")
    @classmethod
    def _can_be_shared(cls, gpus: float | None) -> float | None:
        if gpus and (gpus < LEAST_SHARE or (gpus > 1 and not gpus.is_integer())):
            raise ValueError(f"ask for a share of one GPU ({LEAST_SHARE} to 1) or for whole ones, not {gpus:g}")
        return gpus


class Search(Component):
    """A kind's next trials follow from its settings and the trials so far alone, so it has no state to restore."""

    built_in: ClassVar[Mapping[str, str]] = {
        "hyperparameters": "neuroev.tune.kinds.hyperparameters:Hyperparameters",
        "grid": "neuroev.tune.kinds.grid:Grid",
        "sensor": "neuroev.tune.kinds.sensor:SensorSweep",
        "breaking-point": "neuroev.tune.kinds.breaking_point:BreakingPoint",
        "worst-case": "neuroev.tune.kinds.worst_case:WorstCase",
    }
    # The starts of the keys that a space may have. Empty allows any.
    varies: ClassVar[tuple[str, ...]] = ()
    needs_space: ClassVar[bool] = True
    compares_experiments: ClassVar[bool] = False
    draws_fronts: ClassVar[bool] = False
    measures_sensor: ClassVar[bool] = False
    seeks: ClassVar[Literal["best", "worst"]] = "best"

    format_version: Annotated[int, Field(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
    name: str = "search"
    description: str = ""
    experiments: Annotated[tuple[Experiment, ...], Field(min_length=1)]
    space: Space = Field(default_factory=dict)
    objective: Objective = Objective()
    # The most points to try. Training a shared model and testing the winner do not count.
    trials: Annotated[int, Field(ge=1, le=MOST_TRIALS)] | None = None
    resources: Resources = Resources()
    # How often a trial starts again after its worker is lost.
    retries: NonNegativeInt = 2

    @classmethod
    def load(cls, source: PathLike | Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> "Search":
        """A preset, a TOML file or a table. `overrides` may name its own keys or its experiment's."""
        table, name = resolve(source, overrides or {}, cls)
        return cls.of_kind(table.pop("kind")).parse(table, name)

    @model_validator(mode="after")
    def _space_fits(self) -> Self:
        if len(self.experiments) > 1 and not self.compares_experiments:
            raise ValueError(f"a {self.kind()} search takes one experiment. Only a grid compares several")
        if self.needs_space and not self.space:
            raise ValueError('the space names no field. Add one, such as space."sensor.lux" = { low = 1, high = 100 }')
        if self.objective.figure in SENSOR_FIGURES and not self.measures_sensor:
            raise ValueError(f"objective: only a sensor search measures {self.objective.figure}")
        if self.objective.against and not self.draws_fronts:
            raise ValueError("objective.against: only a hyperparameters search draws a Pareto front")
        if self.objective.noise != "none" and not all(self.suite(base).corruptions for base in self.bases):
            raise ValueError("objective.noise needs corruptions, but evaluate.suite has none")
        if self.objective.figure in PER_CLASS and any(each.evaluate.noise_seeds > 1 for each in self.experiments):
            raise ValueError(
                f"objective: {self.objective.figure} is read under one noise seed. Set evaluate.noise_seeds=1"
            )
        for key, dimension in self.space.items():
            self.space[key] = self._checked(key, dimension)
        return self

    def _checked(self, key: str, dimension: Dimension) -> Dimension:
        # A value may be a table, which sets the fields inside `key`.
        for field in (field for value in extremes_of(dimension) for field in dotted({key: value})):
            if field in SPLIT_KEYS:
                raise ValueError(f"space: all trials must be scored on the same samples, so {field} cannot vary")
        if self.varies and not f"{key}.".startswith(self.varies):
            raise ValueError(f"space: a {self.kind()} search varies keys under {' or '.join(self.varies)}, not {key}")
        if isinstance(dimension, Range) and dimension.whole is None:
            has_whole_ends = dimension.low.is_integer() and dimension.high.is_integer()
            is_whole = has_whole_ends and self._fault_of(key, dimension.low + 0.5) is not None
            dimension = dimension.model_copy(update={"whole": is_whole})
        for value in extremes_of(dimension):
            if fault := self._fault_of(key, value):
                raise ValueError(f"space: {key} cannot be {value!r}: {fault}")
        return dimension

    def _fault_of(self, key: str, value: Any) -> InputError | None:
        # A value may need another dimension's, as an arbiter needs a rate.
        others = {name: extremes_of(dimension)[0] for name, dimension in self.space.items()}
        faults = []
        for point in ({key: value}, others | {key: value}):
            try:
                self.check_point(point)
            except InputError as error:
                faults.append(error)
            else:
                return None
        return faults[0]

    def check_point(self, point: Point) -> None:
        """Raise `InputError` unless `point` can be tried."""
        for base in self.bases:
            self.experiment_of(Proposal(point=point, base=base))

    @property
    def experiment(self) -> Experiment:
        return self.experiments[0]

    @property
    def bases(self) -> range:
        return range(len(self.experiments))

    @property
    def may_test(self) -> bool:
        return all(experiment.evaluate.split == "test" for experiment in self.experiments)

    @property
    def runs_models(self) -> bool:
        return True

    @property
    def stops_early_after(self) -> int | None:
        """The first epoch at which ASHA may stop a trial, or None if it may not."""
        return None

    def suite(self, base: int = 0) -> Suite:
        return Suite.load(self.experiments[base].evaluate.suite)

    def experiment_of(self, proposal: Proposal) -> Experiment:
        """A trial's settings, before its split, suite and borrowed weights are put in."""
        return moved(self.experiments[proposal.base], proposal.point)

    def needs_suite(self, proposal: Proposal) -> bool:
        return self.objective.noise != "none"

    @abstractmethod
    def explore(self, trials: Sequence[Trial]) -> Iterator[Proposal]:
        """What to run, given the trials so far. Proposals that are among them already are passed over."""

    def confirm(self, trials: Sequence[Trial]) -> Iterator[Proposal]:
        """What to run on the test split once exploring is over."""
        if winner := self.winner(trials):
            yield from self.tests_of(winner)

    def tests_of(self, trial: Trial) -> Iterator[Proposal]:
        """The very weights that were chosen, on the test split. Each fold's are tested on their own."""
        experiment = self.experiment_of(trial.proposal)
        trained = experiment.trains and trial.proposal.weights_of is None
        changes = {"role": "test", "split": "test", **({"weights_of": trial.number} if trained else {})}
        for fold in folds_of(experiment):
            yield trial.proposal.model_copy(update={**changes, "point": trial.point | fold})

    @abstractmethod
    def conclude(self, trials: Sequence[Trial]) -> Findings: ...

    def ranked(self, trials: Sequence[Trial], role: str = "search") -> list[Trial]:
        """The finished trials, with the most sought first. Few samples make ties common, and the loss breaks them."""
        order = -1 if self.seeks == "best" else 1
        return sorted(
            (trial for trial in finished(trials, role) if trial.proposal.split == "validation"),
            key=lambda trial: (
                order * self.objective.sign * trial.score,
                -order * trial.outcome.figures.get("loss", 0),
                trial.number,
            ),
        )

    def winner(self, trials: Sequence[Trial]) -> Trial | None:
        return next(iter(self.ranked(trials)), None)

    def verdict(self, trials: Sequence[Trial]) -> list[str]:
        """The winner's score on each split, in words."""
        winner, tests = self.winner(trials), finished(trials, "test")
        assert winner is not None
        sentences = [
            f"The {self.seeks} is trial {winner.number} ({describe(winner.point)}), "
            f"with {self.objective} {cell(winner.score)} on the validation split."
        ]
        if tests:
            score = sum(trial.score for trial in tests) / len(tests)
            folds = f", as the mean of {len(tests)} folds" if len(tests) > 1 else ""
            sentences.append(f"On the test split, which it alone met, it has {cell(score)}{folds}.")
        return sentences


def folds_of(experiment: Experiment) -> list[Point]:
    """A point for each fold that the experiment would run, or one empty point if it has no choice of fold."""
    data = experiment.data
    return (
        [{"train.fold": fold + 1} for fold in range(data.folds)]
        if data.folds > 1 and not experiment.train.fold
        else [{}]
    )

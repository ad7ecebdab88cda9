"""A trial: what a search asks for, and what came of it."""

import json
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from neuroev.settings import Settings
from neuroev.tune.space import Point

Status = Literal["running", "finished", "stopped", "nan", "failed"]
# `corruption.dropout` in a space is the level of the suite's corruption of that name.
CORRUPTION = "corruption."


class Proposal(Settings):
    # `train` makes a model for others to evaluate, `search` is a point of the space, and `test` confirms a winner.
    role: Literal["train", "search", "test"] = "search"
    point: Point = Field(default_factory=dict)
    # Which of the search's experiments it starts from.
    base: int = 0
    split: Literal["validation", "test"] = "validation"
    # The trial whose weights it evaluates, where it trains none.
    weights_of: int | None = None
    # The one corruption of the suite to apply, and its levels where they are not the suite's.
    corruption: str | None = None
    levels: tuple[float, ...] | None = None

    def key(self) -> str:
        return json.dumps(self.to_table(), sort_keys=True)


class Outcome(Settings):
    status: Status = "running"
    # The objective. Only a finished trial has one, and it is a finite number.
    score: float | None = None
    figures: dict[str, float] = Field(default_factory=dict)
    # A row for each condition, as in the run's robustness.csv.
    robustness: list[dict[str, Any]] = Field(default_factory=list)
    # How many independent samples the score is worth.
    effective_samples: float | None = None
    sensor_size: tuple[int, int] | None = None
    # The size of the recordings, where they state none.
    inferred_size: tuple[int, int] | None = None
    # Hashes of the data that the trial asked for, and of what it found.
    data: tuple[str, str] | None = None
    notes: tuple[str, ...] = ()
    error: str | None = None


class Trial(Settings):
    number: int
    proposal: Proposal
    outcome: Outcome = Outcome()
    # The figure that early stopping watches, by epoch.
    curve: dict[int, float] = Field(default_factory=dict)
    attempts: int = 0
    seconds: float = 0
    node: str = ""

    @property
    def point(self) -> Point:
        return self.proposal.point

    @property
    def changes(self) -> Point:
        """The point, and the level of the corruption if the search chose one."""
        corruption, levels = self.proposal.corruption, self.proposal.levels
        return self.point | ({f"{CORRUPTION}{corruption}": levels[0]} if levels else {})

    @property
    def role(self) -> str:
        return self.proposal.role

    @property
    def status(self) -> Status:
        return self.outcome.status

    @property
    def score(self) -> float:
        assert self.outcome.score is not None
        return self.outcome.score


def folder_of(number: int) -> str:
    """A trial's run folder, within the search's."""
    return f"trials/{number:04d}"


def in_role(trials: Iterable[Trial], role: str) -> list[Trial]:
    return [trial for trial in trials if trial.role == role]


def finished(trials: Iterable[Trial], role: str = "search") -> list[Trial]:
    """The only trials that may win or be ranked."""
    return [trial for trial in in_role(trials, role) if trial.status == "finished"]

"""`grid`: models x corruptions x levels x seeds x folds, with each model trained once."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from neuroev.data.suite import CLEAN, Suite
from neuroev.report.drawing import Chart
from neuroev.tune import charts
from neuroev.tune.findings import Findings, Row, Table, cell, describe
from neuroev.tune.objective import HEADLINE
from neuroev.tune.search import MOST_TRIALS, Search, folds_of
from neuroev.tune.space import grid_of, size_of
from neuroev.tune.trials import Proposal, Trial, finished

# Runs that differ only in these are repeats of one model.
REPEAT_KEYS = ("seed", "train.fold")


class Grid(Search):
    """A model is an experiment at one point of the space. The corruptions and levels are its suite's."""

    needs_space: ClassVar[bool] = False
    compares_experiments: ClassVar[bool] = True

    # Left out, the experiment's own.
    seeds: Annotated[tuple[int, ...], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _can_be_tabled(self) -> Self:
        if len({experiment.name for experiment in self.experiments}) < len(self.experiments):
            raise ValueError("two experiments have the same name. Give each its own `name`")
        if self.seeds and "seed" in self.space:
            raise ValueError("give either seeds or space.seed")
        if (size := size_of(self.space) * len(self.seeds or [0]) * len(self.experiments)) > MOST_TRIALS:
            raise ValueError(f"the grid has {size:,} models, and the limit is {MOST_TRIALS:,}. Take fewer values")
        return self

    def explore(self, trials: Sequence[Trial]) -> Iterator[Proposal]:
        for base, experiment in enumerate(self.experiments):
            seeds = [{"seed": seed} for seed in self.seeds] if self.seeds else [{}]
            for point in grid_of(self.space):
                for repeat in (seed | fold for seed in seeds for fold in folds_of(experiment)):
                    yield Proposal(role="train", point=point | repeat, base=base)
        for trained in finished(trials, "train"):
            yield from self._evaluations(trained)

    def _evaluations(self, trained: Trial) -> Iterator[Proposal]:
        """A trial for each corruption. Its levels stay together, since they share the loading of each sample."""
        experiment = self.experiment_of(trained.proposal)
        shared: dict[str, object] = {"role": "search", "split": experiment.evaluate.split}
        shared |= {"weights_of": trained.number} if experiment.trains else {}
        for corruption in Suite.load(experiment.evaluate.suite).corruptions or (None,):
            yield trained.proposal.model_copy(update={**shared, "corruption": corruption})

    def needs_suite(self, proposal: Proposal) -> bool:
        return proposal.role == "train" and super().needs_suite(proposal)

    def confirm(self, trials: Sequence[Trial]) -> Iterator[Proposal]:
        # The table is the result, and it is on the experiment's split already.
        return iter(())

    def winner(self, trials: Sequence[Trial]) -> Trial | None:
        """The first repeat of the model with the best mean on validation data. Picking a seed would pick luck."""
        models = self._by_model(finished(trials, "train")).values()
        best = max(models, key=lambda runs: self.objective.sign * _mean_score(runs), default=None)
        return best[0] if best else None

    def conclude(self, trials: Sequence[Trial]) -> Findings:
        winner, rows = self.winner(trials), self._rows(trials)
        assert winner is not None
        repeats = self._by_model(finished(trials, "train"))[self._model_of(winner)]
        sentence = (
            f"The best model on the validation split is {self._model_of(winner)}, with {self.objective} "
            f"{cell(_mean_score(repeats))} as the mean of {len(repeats)} runs. No test figure chose it."
        )
        figure = self.objective.watched
        title = "Each model under each condition, with the standard deviation over seeds and folds"
        return Findings(
            [sentence],
            [Table("grid", title, rows)],
            [
                Chart(f"{figure} under {name}", partial(charts.levels, rows=rows, corruption=name, figure=figure))
                for name in dict.fromkeys(row["corruption"] for row in rows if row["corruption"] != CLEAN)
            ],
        )

    def _rows(self, trials: Sequence[Trial]) -> list[Row]:
        figures, rows = dict.fromkeys((HEADLINE[0], self.objective.watched)), []
        for model, evaluations in self._by_model(finished(trials)).items():
            # Each evaluation of a run holds the same clean row, which must count once.
            conditions: dict[tuple[str, str, float], dict[str, Row]] = defaultdict(dict)
            for trial in evaluations:
                for row in trial.outcome.robustness:
                    conditions[row["split"], row["corruption"], row["level"]][describe(trial.point)] = row
            for (split, corruption, level), runs in conditions.items():
                row = {"model": model, "split": split, "corruption": corruption, "level": level, "runs": len(runs)}
                for name in figures:
                    values = [run[name] for run in runs.values()]
                    row[name] = statistics.fmean(values)
                    row[f"{name}_std"] = statistics.stdev(values) if len(values) > 1 else None
                rows.append(row)
        return rows

    def _model_of(self, trial: Trial) -> str:
        point = {key: trial.point[key] for key in self.space if key not in REPEAT_KEYS}
        # In full, since values that round alike are still different models.
        return " ".join([self.experiments[trial.proposal.base].name, *(f"{key}={point[key]}" for key in point)])

    def _by_model(self, trials: Sequence[Trial]) -> dict[str, list[Trial]]:
        models = defaultdict(list)
        for trial in sorted(trials, key=lambda trial: (trial.proposal.base, trial.proposal.weights_of or trial.number)):
            models[self._model_of(trial)].append(trial)
        return models


def _mean_score(trials: Sequence[Trial]) -> float:
    return statistics.fmean(trial.score for trial in trials)

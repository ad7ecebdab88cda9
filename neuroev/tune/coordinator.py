"""Hands out a search's trials and records what becomes of them. It knows nothing of Ray."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from neuroev.data.folder import Folder
from neuroev.data.suite import Suite
from neuroev.errors import InputError
from neuroev.experiment.config import Experiment
from neuroev.experiment.folder import RunFolder
from neuroev.tune.ledger import Ledger
from neuroev.tune.search import Search, folds_of
from neuroev.tune.trials import Outcome, Proposal, Trial, folder_of, in_role
from neuroev.tune.worker import Order

OnChange = Callable[[Sequence[Trial]], None]
OTHER_DATA = "Its recordings differ from those of earlier trials. Restore them on every node, or use another folder."


class Coordinator:
    def __init__(self, search: Search, ledger: Ledger, on_change: OnChange | None = None) -> None:
        self.search, self.ledger = search, ledger
        self._on_change = on_change or (lambda trials: None)
        self.restart()

    def restart(self) -> None:
        """Take up the ledger as it stands. Trials that were cut off or failed go first."""
        ledger = self.ledger
        self._known = {trial.proposal.key() for trial in ledger.trials}
        self._data_found = dict(trial.outcome.data for trial in ledger.trials if trial.outcome.data)
        self._searched = len(in_role(ledger.trials, "search"))
        # Once the test split has been seen, nothing may change the winner.
        self._is_closed = bool(in_role(ledger.trials, "test"))
        self._again = deque(
            trial.number
            for trial in ledger.trials
            if trial.status in ("running", "failed") and (trial.role == "test" or not self._is_closed)
        )
        self._queue: deque[Proposal] = deque()
        self._running: set[int] = set()
        self._has_news = True

    @property
    def trials(self) -> list[Trial]:
        return self.ledger.trials

    @property
    def is_done(self) -> bool:
        return not (self._running or self._again or self._has_waiting())

    @property
    def was_cut_short(self) -> bool:
        """Whether `trials` left proposals untried."""
        return not self._has_room() and any(p.key() not in self._known for p in self.search.explore(self.trials))

    def next_order(self) -> Order | None:
        """A trial to start, or None if there is none until a running one ends."""
        while self._again or self._has_waiting():
            if self._again:
                trial = self.trials[self._again.popleft() - 1]
            else:
                trial = Trial(number=len(self.trials) + 1, proposal=self._queue.popleft())
                self._known.add(trial.proposal.key())
                self._searched += trial.role == "search"
            self._running.add(trial.number)
            self._save(trial, outcome=Outcome(), attempts=trial.attempts + 1)
            self._has_news = True
            try:
                return self.order_of(trial)
            except InputError as error:
                # Values that are valid one by one may not be together.
                self.end(trial.number, Outcome(status="failed", error=str(error)))
        return None

    def note_epoch(self, number: int, epoch: int, value: float, seconds: float, node: str) -> None:
        trial = self.trials[number - 1]
        self._save(trial, curve=trial.curve | {epoch: value}, seconds=trial.seconds + seconds, node=node)

    def note_retry(self, number: int) -> None:
        trial = self.trials[number - 1]
        self._save(trial, attempts=trial.attempts + 1)

    def end(self, number: int, outcome: Outcome, seconds: float = 0, node: str = "") -> None:
        """Record how a running trial ended. Later word of the same trial is ignored."""
        if number in self._running:
            trial = self.trials[number - 1]
            if outcome.data and self._data_found.setdefault(*outcome.data) != outcome.data[1]:
                outcome = Outcome(status="failed", error=OTHER_DATA)
            self._save(trial, outcome=outcome, seconds=trial.seconds + seconds, node=node or trial.node)
            self._running.remove(number)
            self._has_news = True

    def order_of(self, trial: Trial) -> Order:
        search, proposal = self.search, trial.proposal
        experiment, suite = self.experiment_of(proposal), None
        if (name := proposal.corruption) is not None:
            corruption = Suite.load(experiment.evaluate.suite).to_table()["corruptions"][name]
            suite = {"corruptions": {name: corruption | ({"levels": proposal.levels} if proposal.levels else {})}}
        changes: dict[str, Any] = {"evaluate.split": proposal.split} | (
            {} if search.needs_suite(proposal) else {"evaluate.suite": "none"}
        )
        return Order(
            number=trial.number,
            store=self.ledger.store.location,
            experiment=experiment.replace(changes).to_table(),
            weights=self.weights_of(proposal),
            suite=suite,
            objective=search.objective,
            runs_model=search.runs_models,
            measures_sensor=search.measures_sensor,
        )

    def experiment_of(self, proposal: Proposal) -> Experiment:
        """The search's, at the size that borrowed weights know. Inferred anew with the test files, it could differ."""
        experiment = self.search.experiment_of(proposal)
        if proposal.weights_of is None or experiment.data.size is not None:
            return experiment
        trained = self.trials[proposal.weights_of - 1].outcome
        # A record of the first release has no `inferred_size`, and its trials on a folder always had a size set.
        size = trained.sensor_size if isinstance(experiment.data, Folder) else trained.inferred_size
        return experiment.replace({"data.size": size}) if size else experiment

    def weights_of(self, proposal: Proposal) -> str | None:
        """The folder, within the search's, of the weights that a trial borrows."""
        if proposal.weights_of is None:
            return None
        folds = len(folds_of(self.search.experiment_of(self.trials[proposal.weights_of - 1].proposal)))
        root = self.ledger.store.path
        folder = RunFolder(root / folder_of(proposal.weights_of))
        return folder.of_fold(proposal.point.get("train.fold", 1) - 1, folds).relative_to(root).as_posix()

    def _has_room(self) -> bool:
        return self.search.trials is None or self._searched < self.search.trials

    def _has_waiting(self) -> bool:
        if not self._has_room():
            self._queue = deque(proposal for proposal in self._queue if proposal.role != "search")
        if not self._queue and self._has_news:
            self._has_news = False
            if not self._is_closed:
                self._enqueue(self.search.explore(self.trials))
            if not self._queue and (self._is_closed or not self._running) and self.search.may_test:
                self._enqueue(self.search.confirm(self.trials))
                self._is_closed = self._is_closed or bool(self._queue)
        return bool(self._queue)

    def _enqueue(self, proposals: Iterator[Proposal]) -> None:
        allowed = {p.key(): p for p in proposals if p.role != "search" or self._has_room()}
        self._queue.extend(proposal for key, proposal in allowed.items() if key not in self._known)

    def _save(self, trial: Trial, **changes: Any) -> None:
        self.ledger.save(trial.model_copy(update=changes))
        self._on_change(self.trials)

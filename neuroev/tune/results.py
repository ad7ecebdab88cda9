"""What a search leaves: trials.csv, its own tables, best.toml, report.html and, last, result.json."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import tomli_w

from neuroev.errors import InputError
from neuroev.experiment.folder import RESULT
from neuroev.files import write_text
from neuroev.report.drawing import Chart
from neuroev.report.page import render
from neuroev.tables import format_table, printable, write_csv
from neuroev.tune import charts
from neuroev.tune.coordinator import Coordinator
from neuroev.tune.findings import Findings, Row, as_text
from neuroev.tune.ledger import Ledger
from neuroev.tune.search import Search
from neuroev.tune.trials import Trial, in_role

TRIALS_CSV = "trials.csv"
BEST = "best.toml"
REPORT = "report.html"
MOST_TERMINAL_ROWS = 15
MOST_PAGE_ROWS = 2000


def trial_row(search: Search, trial: Trial) -> Row:
    """What the live table and the page show of a trial."""
    proposal = trial.proposal
    return {
        "trial": trial.number,
        "role": trial.role,
        "status": trial.status,
        "split": proposal.split,
        "score": trial.outcome.score,
        "epochs": len(trial.curve),
        "seconds": round(trial.seconds, 2),
        **({"experiment": search.experiments[proposal.base].name} if len(search.experiments) > 1 else {}),
        **({"corruption": proposal.corruption} if proposal.corruption and not proposal.levels else {}),
        **trial.changes,
    }


def write_trials(search: Search, ledger: Ledger) -> None:
    rows = [
        trial_row(search, trial)
        | trial.outcome.figures
        | {"objective": str(search.objective), "weights_of": trial.proposal.weights_of}
        | {"attempts": trial.attempts, "node": trial.node, "error": trial.outcome.error}
        for trial in ledger.trials
    ]
    if rows:
        write_csv(ledger.store.path / TRIALS_CSV, rows)
        ledger.store.push(TRIALS_CSV)


def count_by_status(trials: Sequence[Trial]) -> dict[str, int]:
    counts = Counter(trial.status for trial in trials)
    return {status: counts[status] for status in ("finished", "stopped", "nan", "failed")}


def describe_counts(counts: Mapping[str, int]) -> str:
    return "{finished} finished, {stopped} stopped early, {nan} NaN, {failed} failed".format_map(counts)


def write_results(coordinator: Coordinator) -> dict[str, Any]:
    search, trials, store = coordinator.search, coordinator.trials, coordinator.ledger.store
    counts, winner = count_by_status(trials), search.winner(trials)
    faults = Counter(trial.outcome.error for trial in trials if trial.outcome.error)
    if winner is None or not any(trial.status == "finished" for trial in in_role(trials, "search")):
        reason = f" The commonest cause: {faults.most_common(1)[0][0]}" if faults else ""
        details = f"{describe_counts(counts)}; see {store.location}/{TRIALS_CSV}"
        raise InputError(f"No trial of the search gave a score ({details}).{reason}")

    findings = search.conclude(trials)
    notes = list(dict.fromkeys(note for trial in [winner, *trials[:1]] for note in trial.outcome.notes))
    notes += [f"{count} of the trials gave no score: {fault}" for fault, count in faults.most_common(3)]
    if coordinator.was_cut_short:
        notes.append(f"trials={search.trials} ended the search before it had tried all that it would have.")
    tests = in_role(trials, "test")
    result = {
        "name": search.name,
        "kind": search.kind(),
        "objective": str(search.objective),
        "counts": counts,
        "best": {"trial": winner.number, "point": winner.changes, "validation": winner.score},
        "test": [{"trial": trial.number, "point": trial.changes, "test": trial.outcome.score} for trial in tests],
        "findings": findings.sentences,
        "notes": notes,
        "tables": {table.name: {"title": table.title, "rows": table.rows} for table in findings.tables},
    }
    for table in findings.tables:
        write_csv(store.path / f"{table.name}.csv", table.rows)
        store.push(f"{table.name}.csv")
    for name, text in ((BEST, _best_toml(coordinator, winner)), (REPORT, _page(search, trials, findings, result))):
        write_text(store.path / name, text)
        store.push(name)
    coordinator.ledger.write_json(RESULT, result)
    return result


def summary(result: Mapping[str, Any]) -> str:
    """A finished search for the terminal: its first table, its findings and its notes."""
    lines = []
    for table in list(result["tables"].values())[:1]:
        rows = table["rows"]
        lines += [printable(table["title"]), format_table(as_text(rows[:MOST_TERMINAL_ROWS]))]
        lines += [f"and {len(rows) - MOST_TERMINAL_ROWS} more rows\n" if len(rows) > MOST_TERMINAL_ROWS else ""]
    words = [f"Trials: {describe_counts(result['counts'])}.", *result["findings"]]
    return "\n".join([*lines, *map(printable, [*words, *(f"Note: {note}" for note in result["notes"])])])


def _best_toml(coordinator: Coordinator, winner: Trial) -> str:
    search = coordinator.search
    table: dict[str, Any] = coordinator.experiment_of(winner.proposal).to_table() | {"name": f"{search.name}-best"}
    heading = f"# Trial {winner.number}, chosen on the validation split.\n"
    if weights := coordinator.weights_of(winner.proposal):
        path = coordinator.ledger.store.lasting_path(weights)
        heading += "" if path.is_absolute() else "# Download the search's folder, and run this from inside it.\n"
        table["model"]["weights"] = str(path)
        table["train"]["epochs"] = 0
    return heading + tomli_w.dumps(table)


def _page(search: Search, trials: Sequence[Trial], findings: Findings, result: Mapping[str, Any]) -> str:
    # A grid's search trials are its evaluations, and what it compares are the runs that trained.
    compared = in_role(trials, "train" if search.compares_experiments else "search")
    label = f"validation {search.objective}"
    sought_sign = search.objective.sign * (1 if search.seeks == "best" else -1)
    history = Chart(f"{label} by trial", partial(charts.history, trials=compared, sign=sought_sign, label=label))
    effects = [
        Chart(f"{label} against {key}", partial(charts.effect, trials=compared, key=key, span=span, label=label))
        for key, span in search.space.items()
    ]

    rows = [trial_row(search, trial) | {"error": trial.outcome.error or ""} for trial in trials]
    return render(
        "search.html.jinja",
        package="neuroev.tune",
        result=result,
        counts=describe_counts(result["counts"]),
        tables=[(table.title, as_text(table.rows[:MOST_PAGE_ROWS]), len(table.rows)) for table in findings.tables],
        own_charts=findings.charts,
        history=[history],
        effects=effects,
        trials=as_text(rows[:MOST_PAGE_ROWS]),
        trial_count=len(rows),
        settings=tomli_w.dumps(_without_none(search.to_table())),
    )


def _without_none(value: Any) -> Any:
    """A space given in Python may hold None, for which TOML has no word."""
    if isinstance(value, Mapping):
        return {key: _without_none(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_without_none, value))
    return "unset" if value is None else value

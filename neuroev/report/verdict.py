"""The answer that the report opens with: which model holds up best, how sure that is, and what breaks each."""

import statistics
from collections.abc import Sequence

from neuroev.report.runs import Row, Run
from neuroev.training.uncertainty import paired_p_value, welch_p_value

SIGNIFICANCE = 0.05
# An effect breaks a model where it costs this much accuracy.
BREAKING_LOSS = 0.10
MOST_EFFECTS_NAMED = 5


def are_comparable(runs: Sequence[Run]) -> bool:
    return len({run.trial for run in runs}) == 1


def verdict(runs: Sequence[Run]) -> list[str]:
    ranking = _ranking(runs) if len(runs) > 1 and are_comparable(runs) else []
    return ranking + [_weak_spots(run) for run in runs if run.corrupted]


def mean_accuracy(rows: Sequence[Row]) -> float:
    return statistics.fmean(row["accuracy"] for row in rows)


def mean_corruption_error(run: Run, reference: Run) -> float | None:
    """The mean over effects of the run's errors as a share of the reference's, where the reference makes any."""
    errors, reference_errors = ([1 - mean_accuracy(rows) for rows in r.curves().values()] for r in (run, reference))
    ratios = [ours / theirs for ours, theirs in zip(errors, reference_errors, strict=True) if theirs]
    return statistics.fmean(ratios) if ratios else None


def _ranking(runs: Sequence[Run]) -> list[str]:
    best, *others = sorted(runs, key=lambda run: -mean_accuracy(run.corrupted or [run.clean]))
    where = f"over {len(best.corrupted)} noisy conditions" if best.corrupted else "on clean data"
    lead = mean_accuracy(best.corrupted or [best.clean])
    sentences = [f"{best.label} scores highest {where} of the {best.split} split, at {lead:.1%}."]
    for other in others:
        lead, p_value = _lead(best, other)
        # The best is picked after the fact, so every pair of runs was in effect compared.
        is_clear = p_value * len(runs) * len(others) / 2 < SIGNIFICANCE
        sentences.append(
            f"Its lead of {100 * lead:.1f} points over {other.label} is {'beyond' if is_clear else 'within'} noise "
            f"(paired test, p {f'= {p_value:.2g}' if p_value >= 1e-9 else '< 1e-9'})."
        )
    if any(run.training_seeds == 1 for run in runs):
        sentences.append("Another training seed may rank close models otherwise.")
    return [" ".join(sentences)]


def _lead(run: Run, other: Run) -> tuple[float, float]:
    """The mean difference in noise, and its p-value: the larger of those over samples and over training seeds."""
    ours, theirs = (each.hits[:, bool(each.corrupted) :].mean(axis=1) for each in (run, other))
    differences = ours.mean(axis=0) - theirs.mean(axis=0)
    p_value = paired_p_value(differences, run.units)
    if run.training_seeds > 1 and other.training_seeds > 1:
        p_value = max(p_value, welch_p_value(ours.mean(axis=1), theirs.mean(axis=1)))
    return float(differences.mean()), p_value


def _weak_spots(run: Run) -> str:
    limit = run.clean["accuracy"] - BREAKING_LOSS + 1e-9
    curves = sorted(run.curves().values(), key=mean_accuracy)
    breaks = [row for rows in curves if (row := next((row for row in rows if row["accuracy"] <= limit), None))]
    opening = f"{run.label} scores {run.clean['accuracy']:.1%} on clean data"
    if not breaks:
        worst = min(run.corrupted, key=lambda row: row["accuracy"])
        return f"{opening}, and no condition costs it {100 * BREAKING_LOSS:.0f} points. Its worst is {_at(worst)}."
    # What a real camera can do comes before the stress tests.
    named = sorted(breaks, key=lambda row: row["stress"])[:MOST_EFFECTS_NAMED]
    more = f", and {len(breaks) - len(named)} more" if len(breaks) > len(named) else ""
    return f"{opening}, and loses {100 * BREAKING_LOSS:.0f} points or more to {', '.join(map(_at, named))}{more}."


def _at(row: Row) -> str:
    marks = ", a stress test" * row["stress"] + ", extrapolated" * row["extrapolated"]
    return f"{row['corruption']} {_level_in_words(row['level'], row['unit'])} ({row['accuracy']:.0%}{marks})"


def _level_in_words(level: float, unit: str) -> str:
    """A symbol, alone or after a comma, follows the number. A quantity that has none is named before it."""
    quantity, _, symbol = unit.rpartition(", ")
    at_level = f"at {level:,.10g}"
    return f"with {unit} {at_level}" if " " in unit and not quantity else f"{at_level} {symbol}".rstrip()

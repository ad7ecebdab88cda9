"""Which charts a report holds."""

from collections.abc import Sequence
from functools import partial

from neuroev.experiment.folder import SCORES
from neuroev.report import figures
from neuroev.report.drawing import Chart
from neuroev.report.runs import Run, shared_curves


def robustness_charts(runs: Sequence[Run]) -> list[Chart]:
    return [
        Chart(f"Accuracy under {name}", partial(figures.robustness, runs=runs, corruption=name, curves=curves))
        for name, curves in shared_curves(runs).items()
    ]


def cost_charts(runs: Sequence[Run]) -> list[Chart]:
    charts = []
    if sum(run.result["cost"]["energy_mj"] > 0 for run in runs) > 1:
        charts.append(Chart("Accuracy against estimated energy", partial(figures.energy, runs=runs)))
    if any(run.result["over_time"] for run in runs):
        charts.append(Chart("Accuracy against time seen", partial(figures.over_time, runs=runs)))
    return charts


def learning_charts(run: Run) -> list[Chart]:
    names = ("loss", "accuracy") if run.trained else ()
    return [Chart(f"{name.title()} by epoch", partial(figures.learning, run=run, figure=name)) for name in names]


def error_charts(run: Run) -> list[Chart]:
    labels, scores = run.folder.read_arrays(SCORES, "label", "log_probabilities").values()
    # A view would keep every condition's scores in memory, for all runs at once.
    ranking = partial(figures.ranking, run=run, labels=labels, scores=scores[0].copy())
    return [
        Chart("Confusion matrix", partial(figures.confusion, run=run)),
        Chart("ROC curves", partial(ranking, curve="roc")),
        Chart("Precision-recall curves", partial(ranking, curve="precision-recall")),
    ]

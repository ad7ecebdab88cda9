"""The report's figures as SVG files, and its tables as CSV and LaTeX."""

import re
from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from neuroev.files import PathLike, atomic, expanded
from neuroev.report import charts, summary
from neuroev.report.drawing import Chart, line_style, short, svg
from neuroev.report.heat_map import heat_map
from neuroev.report.runs import Run, load_runs
from neuroev.tables import write_csv, write_latex

LONGEST_FILE_STEM = 60
LEGEND_LINE_IN = 0.18


def export_report(paths: Sequence[PathLike], folder: PathLike) -> None:
    runs, folder = load_runs(paths), expanded(folder)
    effects = [(name, *(cell.text for cell in cells)) for name, cells in heat_map(runs).items()]
    conditions = [(run.label, *summary.condition_row(row)) for run in runs for row in run.result["robustness"]]
    tables = {
        "summary": [summary.HEADER, *map(summary.summary_row, runs)],
        "effects": [("effect", *(run.label for run in runs)), *effects],
        "cost": [summary.COST_HEADER, *map(summary.cost_row, runs)],
    }
    for name, (header, *rows) in tables.items():
        write_csv(folder / f"{name}.csv", [dict(zip(header, row, strict=True)) for row in rows])
        write_latex(folder / f"{name}.tex", [header, *rows])
    # In full precision, for further analysis.
    write_csv(
        folder / "conditions.csv", [{"run": run.label, **row} for run in runs for row in run.result["robustness"]]
    )
    write_latex(folder / "conditions.tex", [("run", *summary.CONDITION_HEADER), *conditions])

    shared = [*charts.robustness_charts(runs), *charts.cost_charts(runs)]
    images = [
        (chart.caption, svg(partial(_with_legend, chart, runs), (3.6, 2.9 + LEGEND_LINE_IN * len(runs))))
        for chart in shared
    ]
    for run in runs:
        own = [*charts.learning_charts(run), *charts.error_charts(run)]
        images += [(f"{chart.caption} {run.label}", svg(chart.draw)) for chart in own]
    for number, (caption, image) in enumerate(images, 1):
        stem = re.sub(r"[^a-z0-9_]+", "-", caption.lower())[:LONGEST_FILE_STEM].strip("-")
        with atomic(folder / f"{number:02d}-{stem}.svg") as file:
            file.write_bytes(image)


def _with_legend(chart: Chart, runs: Sequence[Run], axes: Axes) -> None:
    """On the page, one legend serves many charts. A file needs its own."""
    chart.draw(axes)
    lines = [Line2D([], [], **line_style(index)) for index in range(len(runs))]
    axes.figure.legend(lines, [short(run.label, 48) for run in runs], loc="outside lower left")

"""Compare finished runs on one self-contained page."""

import argparse
from pathlib import Path

from neuroev.files import expanded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="run folders")
    parser.add_argument("--out", type=expanded, default=Path("report.html"), help="the page (default: report.html)")
    parser.add_argument(
        "--export", type=Path, metavar="DIR", help="also write figures as SVG, and tables as CSV and LaTeX"
    )


def run(arguments: argparse.Namespace) -> None:
    from neuroev.report import export_report, results_table, write_report

    write_report(arguments.runs, arguments.out)
    if arguments.export is not None:
        export_report(arguments.runs, arguments.export)
    print(f"{results_table(arguments.runs)}\n\nReport: {arguments.out.absolute()}")

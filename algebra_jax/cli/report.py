import argparse
import json

from algebra_jax.experiments.report import Report
from algebra_jax.storage import absolute, replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directories", nargs="+", metavar="DIR", help="a sweep's folder, or work directories"
    )
    parser.add_argument("--out", help="the folder for report.md and report.png (the first DIR)")
    parser.add_argument("--json", action="store_true", help="print one JSON record for each row")


def run(arguments: argparse.Namespace) -> None:
    report = Report.read(arguments.directories)
    folder = absolute(arguments.out or arguments.directories[0])
    with replacing(folder / "report.md") as file:
        file.write(report.table() + "\n")
    with replacing(folder / "report.png", "wb") as file:
        report.figure().savefig(file, format="png", dpi=130)
    print("\n".join(map(json.dumps, report.records())) if arguments.json else report.table())

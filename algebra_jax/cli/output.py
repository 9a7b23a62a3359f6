"""Printing results and summaries."""

import argparse
import json
from collections.abc import Iterable, Mapping
from typing import Any

from algebra_jax.cli.arguments import source_file
from algebra_jax.errors import InputError

_SHOWN_WIDTHS = (2, 5, 10, 20, 30, 50, 100)


def print_results(results: Iterable[Any], arguments: argparse.Namespace) -> None:
    """One for each input. If any is an error, raises the first once all are printed."""
    as_json, from_file = arguments.json, source_file(arguments) is not None
    count, bad, first = 0, 0, None
    for result in results:
        count += 1
        if isinstance(result, InputError):
            bad, first = bad + 1, first or result
            record = {"status": "error", "message": str(result)}
            if as_json or from_file:
                print(json.dumps(record) if as_json else f"error: {result}", flush=True)
        else:
            print(json.dumps(result.to_record()) if as_json else result, flush=True)
    if first:
        raise InputError(f"{first} ({bad} of {count} inputs are bad)") if count > 1 else first
    if not count:
        raise InputError("the file has no polynomials")


def print_summaries(summaries: Mapping[str, Mapping[str, Any]], as_json: bool) -> None:
    """Evaluation's result for each dataset. As text, only some of the beam widths are shown."""
    from algebra_jax.training.evaluation import format_metric

    for dataset, summary in summaries.items():
        if as_json:
            print(json.dumps({"dataset": dataset, **summary}))
            continue
        skipped = (
            f", of which the model cannot read {summary['skipped']}" if summary["skipped"] else ""
        )
        print(f"{dataset}: {summary['problems']} problems{skipped}")
        for name, value in summary["metrics"].items():
            kind, _, width = name.partition("@")
            if (
                not width
                or int(width) in _SHOWN_WIDTHS
                or f"{kind}@{int(width) + 1}" not in summary["metrics"]
            ):
                interval = summary["intervals"].get(name)
                note = (
                    f"  (95% interval {interval[0]:.1%} to {interval[1]:.1%})" if interval else ""
                )
                print(f"  {name:<18}{format_metric(name, value):>8}{note}")

"""The README.md of an exported model: its task, size, training and measured accuracy."""

from typing import Any

import jax

from algebra_jax.configuration.conversion import task_to_dict
from algebra_jax.configuration.locations import ModelLocation
from algebra_jax.configuration.manifest import RESULTS, read_manifest
from algebra_jax.configuration.own_code import copied_files
from algebra_jax.configuration.settings import Settings
from algebra_jax.evaluation.summary import format_metric
from algebra_jax.formats.tables import markdown
from algebra_jax.models import Parameters
from algebra_jax.storage import read_json

_METADATA = "---\nlibrary_name: algebra-jax\ntags: [jax, computer-algebra]\n---"


def model_card(
    location: ModelLocation, settings: Settings, params: Parameters, precision: str
) -> str:
    path = location.directory / RESULTS
    results = read_json(path) if path.exists() else {}
    versions = read_manifest(location.directory).get("versions", {})
    model, fields = settings.model, task_to_dict(settings.task)
    del fields["name"]
    facts = {
        "Task": type(settings.task).__name__,
        "Its fields": ", ".join(f"{name}={value!s:.60}" for name, value in fields.items()),
        "Model": f"{model.name.rpartition('/')[2]} of width {model.width}",
        "Size": f"{sum(x.size for x in jax.tree.leaves(params)):,} parameters, in {precision}",
        "Training": _training(settings, results),
        "Made with": ", ".join(f"{name} {number}" for name, number in [*versions.items()][:3]),
    }
    has_code = any(copied_files(location.directory))
    trust = ", trust_code=True" if has_code else ""
    sections = [
        _METADATA,
        f"# A model for {type(settings.task).__name__}",
        markdown([{"Fact": name, "Value": value} for name, value in facts.items()]),
        "## Accuracy",
        *_accuracy(results, location.best, precision),
        "## Use",
        f'```python\nmodel = algebra_jax.load_model("hf://OWNER/NAME"{trust})\n```',
        "It carries Python code in `code/`, which loading runs." if has_code else "",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _training(settings: Settings, results: dict[str, Any]) -> str:
    explores = settings.trainer in ("bgrpo", "self_training")
    section = settings.bgrpo if explores else settings.train
    batch = settings.bgrpo.problems if explores else settings.train.batch_size
    source = "a file" if settings.data.file else "generated problems"
    parts = [
        f"{settings.trainer.rpartition('/')[2]} on {source}",
        f"{section.optimizer.rpartition('/')[2]} at a rate of {section.learning_rate:g}",
    ]
    if "steps" in results:
        parts.append(f"{results['steps']:,} steps of {batch} in {results['seconds']:,.0f} s")
    if settings.init_from:
        parts.append("starting from another model")
    return ", ".join(parts)


def _accuracy(results: dict[str, Any], is_best: bool, precision: str) -> list[str]:
    if not results.get("test"):
        return ["Not measured: the run has no test results. `algebra-jax evaluate` measures it."]
    rows = []
    for dataset, summary in results["test"].items():
        metrics, intervals = summary["metrics"], summary["intervals"]
        for name, value in metrics.items():
            kind, _, width = name.partition("@")
            if width.isdigit() and (width == "1" or f"{kind}@{int(width) + 1}" in metrics):
                continue
            ends = [format_metric(name, end, intervals) for end in intervals.get(name, ())]
            rows.append({
                "Test set": dataset,
                "Problems": summary["problems"],
                "Metric": name,
                "Value": format_metric(name, value, intervals),
                "95% interval": " to ".join(ends),
            })  # fmt: skip
    notes = ["The run measured these on its last checkpoint, in float32."]
    if is_best:
        notes.append("The weights here are its best checkpoint's, which may score otherwise.")
    if precision != "float32":
        notes.append(f"The weights here are rounded to {precision}.")
    return [markdown(rows), " ".join(notes)]

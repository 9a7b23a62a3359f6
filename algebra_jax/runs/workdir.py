"""Claiming a work directory: it holds one run, and only one process works on that."""

import contextlib
import itertools
import logging
from collections.abc import Iterator
from typing import NamedTuple

from etils import epath

from algebra_jax.configuration.locations import MANIFEST
from algebra_jax.configuration.manifest import RESULTS, read_manifest, write_manifest
from algebra_jax.configuration.settings import Settings
from algebra_jax.data.problem_sets import CONVERTED
from algebra_jax.errors import require
from algebra_jax.runs import identity
from algebra_jax.runs.checkpoints import BEST, LATEST, saved_steps
from algebra_jax.runs.locks import locked
from algebra_jax.runs.metrics import EVENTS, METRICS
from algebra_jax.runs.weights import WEIGHTS
from algebra_jax.storage import read_json

logger = logging.getLogger(__name__)

PREDICTIONS = "predictions.jsonl"


class Claim(NamedTuple):
    """`extends` says that the settings make the folder's run longer."""

    extends: bool
    digests: dict[str, str]


@contextlib.contextmanager
def claim(directory: epath.Path, settings: Settings, digests: dict[str, str]) -> Iterator[Claim]:
    """Locks the folder, and checks that these settings may use it.

    An extension changes nothing in the folder until `commit_extension`.
    """
    require(not (directory / WEIGHTS).exists(), f"{directory} holds an exported model")
    directory.mkdir(parents=True, exist_ok=True)
    with locked(directory):
        extends = False
        if (directory / MANIFEST).exists():
            comparison = identity.compare(directory, settings, digests)
            if comparison.changes and not has_progress(directory):
                _set_aside(directory)
            else:
                comparison.require_same(directory)
                extends = comparison.is_longer and has_progress(directory)
                digests = read_manifest(directory).get("inputs", {}) | digests
                if extends or not (directory / RESULTS).exists():
                    _require_checkpoints(directory)
        else:
            strays = [n for n in (LATEST, BEST, METRICS, RESULTS) if (directory / n).exists()]
            require(not strays, f"{directory} has no {MANIFEST}, yet it holds {', '.join(strays)}")
        if not extends and not (directory / RESULTS).exists():
            write_manifest(directory, settings, digests)  # It renews the copies of the user's code.
        yield Claim(extends, digests)


def has_progress(directory: epath.Path) -> bool:
    """Whether the run has finished, or has saved anything that it learned."""
    steps = [*saved_steps(directory / LATEST), *saved_steps(directory / BEST)]
    return (directory / RESULTS).exists() or any(step > 0 for step in steps)


def _require_checkpoints(directory: epath.Path) -> None:
    require(
        saved_steps(directory / LATEST) or not has_progress(directory),
        f"the run in {directory} cannot go on, since its folder {LATEST} holds no checkpoint: "
        f"choose a new work directory, and set init_from to {directory}:best if that is there",
    )


def _set_aside(directory: epath.Path) -> None:
    """A run that failed before its first save makes way for another config, and loses nothing."""
    names = (directory / f"abandoned-{number}" for number in itertools.count(1))
    aside = next(folder for folder in names if not folder.exists())
    aside.mkdir()
    for name in (LATEST, BEST, METRICS, EVENTS, CONVERTED, MANIFEST):
        if (directory / name).exists():
            (directory / name).rename(aside / name)
    logger.info("The run in %s had saved no step. Its files are now in %s.", directory, aside)


def commit_extension(directory: epath.Path, settings: Settings, digests: dict[str, str]) -> None:
    """For an extension that has saved. The earlier results stay, named by their step."""
    if (directory / RESULTS).exists():
        step = read_json(directory / RESULTS).get("steps", 0)
        for path in (directory / PREDICTIONS, directory / RESULTS):
            if path.exists():
                path.replace(path.with_name(f"{path.stem}-{step}{path.suffix}"))
    write_manifest(directory, settings, digests)

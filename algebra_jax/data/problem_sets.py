"""A run's data: its source of training examples, and its held-out problems."""

import logging
from typing import Any

from etils import epath

from algebra_jax.configuration.conversion import samplers
from algebra_jax.configuration.settings import Settings
from algebra_jax.data import shards, user_files
from algebra_jax.data.sampling import Split, held_out
from algebra_jax.data.sources import Generated, Source
from algebra_jax.data.workers import Workers

logger = logging.getLogger(__name__)
CONVERTED = "data"


def _shard_folder(settings: Settings, directory: epath.Path) -> epath.Path:
    """`data.file` itself if it holds shards, or else the work directory's converted copy."""
    given = epath.Path(settings.data.file)
    return given if (given / shards.INDEX).exists() else directory / CONVERTED


def prepare_file(settings: Settings, directory: epath.Path, workers: Workers) -> None:
    """Turns a user's file into shards, once."""
    file, folder = settings.data.file, _shard_folder(settings, directory)
    if file and not (folder / shards.INDEX).exists():
        for reason, count in user_files.convert_file(file, folder, settings.task, workers).items():
            logger.info("%s: %d %s.", file, count, reason)


def training_source(settings: Settings, directory: epath.Path) -> Source:
    if settings.data.file:
        return shards.Shards.open(_shard_folder(settings, directory), settings.task, settings.seed)
    drawing = tuple(samplers(settings.task, settings.data.datasets).values())
    return Generated(settings.task, drawing, settings.seed, settings.data.size)


def held_out_sets(
    settings: Settings, directory: epath.Path, split: Split, count: int, workers: Workers
) -> dict[str, list[Any]]:
    """Problems by dataset: `count` for each in the test split, and `count` in all otherwise.

    A user's file supplies the problems that its own content puts in the split, if it has any.
    """
    datasets = (split == "test" and settings.eval.datasets) or settings.data.datasets
    own = user_files.held_out_of_file(directory / CONVERTED, settings.task, split, count)
    if own and not datasets:
        return {"all": own}
    drawing = samplers(settings.task, datasets)
    each = count if split == "test" else -(-count // len(drawing))
    reader = settings.task if settings.eval.within_limits or split == "pool" else None
    return {
        name: held_out(sampler, split, each, workers, reader) for name, sampler in drawing.items()
    }

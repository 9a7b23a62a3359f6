"""Orbax checkpoints that open on any number of devices, and survive a damaged newest one."""

import logging
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp
from etils import epath

from algebra_jax.errors import RunError
from algebra_jax.training import devices

logger = logging.getLogger(__name__)
LATEST, BEST = "checkpoints", "best"
Items = dict[str, Any]  # named trees of arrays


class Restored(NamedTuple):
    step: int
    items: Items
    notes: dict[str, Any]


@jax.jit
def _inspect_array(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jax.lax.bitcast_convert_type(x, jnp.uint32).sum(dtype=jnp.uint32), jnp.isfinite(x).all()


def _inspect(items: Items) -> tuple[dict[str, int], bool]:
    """A checksum for each item, whatever its sharding, and whether every number is finite."""
    checksums, finite = {}, True
    for name, tree in items.items():
        found = [jax.device_get(_inspect_array(x)) for x in jax.tree.leaves(tree)]
        checksums[name] = sum(int(checksum) for checksum, _ in found) % 2**32
        finite &= all(is_finite for _, is_finite in found)
    return checksums, finite


class Checkpoints:
    """The steps kept in one folder. An old one is removed only after a new one is complete."""

    def __init__(self, directory: epath.Path, keep: int = 2, read_only: bool = False) -> None:
        self.directory, self.read_only = directory, read_only
        options = ocp.CheckpointManagerOptions(
            max_to_keep=None if read_only else keep,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=not read_only,
            create=not read_only,
        )
        self._manager = ocp.CheckpointManager(directory, options=options)

    def save(self, step: int, items: Items, notes: dict[str, Any]) -> None:
        checksums, finite = _inspect(items)
        if not finite:
            raise RunError(
                f"the parameters are not finite at step {step}; the last checkpoint is kept"
            )
        notes = notes | {"checksums": checksums}
        arguments = {name: ocp.args.StandardSave(tree) for name, tree in items.items()}
        try:
            self._manager.save(
                step,
                args=ocp.args.Composite(notes=ocp.args.JsonSave(notes), **arguments),
                force=True,
            )
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0][:300]
            raise RunError(
                f"cannot save step {step}, and the last checkpoint is kept: {cause}"
            ) from error

    def restore(self, targets: Items) -> Restored | None:
        """The newest sound checkpoint, if any, in the shapes and shardings of `targets`."""
        steps, damaged = sorted(self._manager.all_steps(), reverse=True), []
        for step in steps:
            try:
                restored = self._restore(step, targets)
            except Exception as error:  # Orbax and TensorStore raise many kinds for a damaged file.
                cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
                logger.warning(
                    "The checkpoint %s cannot be read (%s).", self.directory / str(step), cause
                )
                damaged.append(step)
                continue
            if damaged and not self.read_only:
                self.set_aside(damaged)
            return restored
        if steps:
            raise RunError(f"no checkpoint in {self.directory} can be read")
        return None

    def _restore(self, step: int, targets: Items) -> Restored:
        arguments = {name: ocp.args.StandardRestore(tree) for name, tree in targets.items()}
        restored = self._manager.restore(
            step, args=ocp.args.Composite(notes=ocp.args.JsonRestore(), **arguments)
        )
        items, notes = {name: restored[name] for name in targets}, restored["notes"]
        checksums = notes.pop("checksums")
        if any(checksums[name] != value for name, value in _inspect(items)[0].items()):
            raise ValueError("its checksum is wrong")
        return Restored(step, items, notes)

    def set_aside(self, steps: Sequence[int] | None = None) -> None:
        """Renames steps (by default, all), so that they can be saved again and nothing is lost."""

        def rename() -> None:
            for step in self._manager.all_steps() if steps is None else steps:
                (self.directory / str(step)).rename(
                    self.directory / f"damaged-{step}-{time.time_ns()}"
                )

        devices.on_leader(rename)
        self._manager.reload()

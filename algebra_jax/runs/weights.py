"""A model's parameters, from a run's checkpoints or from an exported folder, and exporting them."""

import io
import zipfile
import zlib

import jax
import numpy as np
from etils import epath
from flax import traverse_util

from algebra_jax.configuration.locations import MANIFEST, ModelLocation
from algebra_jax.configuration.own_code import copied_files
from algebra_jax.errors import ConfigError, require, warn_once
from algebra_jax.hardware import devices
from algebra_jax.models import Model, Parameters, parameter_shapes
from algebra_jax.storage import replacing

WEIGHTS, CARD = "weights.npz", "README.md"


def read_parameters(location: ModelLocation, model: Model) -> Parameters:
    if (path := location.directory / WEIGHTS).exists():
        params = _read_exported(path)
        # Tracing the model is slow, and tests have checked the shipped ones.
        require(
            location.is_shipped
            or jax.tree.map(np.shape, params) == jax.tree.map(np.shape, parameter_shapes(model)),
            f"{path} does not fit the model that {MANIFEST} describes",
        )
        return params
    is_a_run = any(
        (location.directory / name).exists() for name in ("checkpoints", "best", ".lock")
    )
    require(is_a_run, f"{location.directory} has neither {WEIGHTS} nor any checkpoint")
    # Orbax is slow to import, and the shipped models do without it.
    from algebra_jax.runs.checkpoints import BEST, LATEST, Checkpoints

    folder = location.directory / (BEST if location.best else LATEST)
    target = {"params": devices.placed(parameter_shapes(model), devices.mesh_of(jax.devices()))}
    restored = Checkpoints(folder, read_only=True).restore(target) if folder.exists() else None
    if restored is None:
        raise ConfigError(f"{folder} has no checkpoint yet")
    return devices.to_host(restored.items["params"])


def _read_exported(path: epath.Path) -> Parameters:
    try:
        with np.load(io.BytesIO(path.read_bytes())) as arrays:
            flat = {name: array.astype(np.float32) for name, array in arrays.items()}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ConfigError(f"{path} is damaged: {error}") from None
    return traverse_util.unflatten_dict(flat, sep="/")


def export(
    source: epath.Path, params: Parameters, folder: epath.Path, precision: str, card: str
) -> None:
    """Writes the weights, the model card, the run's own code and, last of all, its manifest."""
    require(not (folder / MANIFEST).exists(), f"{folder} already holds a model")
    flat, buffer = traverse_util.flatten_dict(params, sep="/"), io.BytesIO()
    largest = max(np.abs(array).max(initial=0) for array in flat.values())
    require(largest <= np.finfo(precision).max, f"a weight is too large for {precision}")
    np.savez_compressed(buffer, **{name: array.astype(precision) for name, array in flat.items()})
    kept = [*copied_files(source), source / MANIFEST]
    copies = {str(path.relative_to(source)): path.read_bytes() for path in kept}
    if (folder / CARD).exists():
        warn_once(f"{folder} has a {CARD} already, so it gets no model card")
    else:
        copies = {CARD: card.encode(), **copies}
    for name, contents in {WEIGHTS: buffer.getvalue(), **copies}.items():
        with replacing(folder / name, "wb") as file:
            file.write(contents)

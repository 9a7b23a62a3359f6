"""Loading a trained model from a work directory or an exported folder, and exporting one."""

import io
import os
import zipfile
import zlib
from functools import lru_cache
from typing import NamedTuple

import jax
import numpy as np
from etils import epath
from flax import traverse_util

from algebra_jax.configuration.manifest import MANIFEST, SHIPPED, locate_run, read_settings
from algebra_jax.configuration.settings import Settings
from algebra_jax.errors import ConfigError, require
from algebra_jax.models import Model, Parameters, build_model, initial_parameters
from algebra_jax.storage import absolute, replacing
from algebra_jax.training import devices
from algebra_jax.training.predictor import Predictor

WEIGHTS = "weights.npz"


class TrainedModel(NamedTuple):
    directory: epath.Path
    settings: Settings
    model: Model
    params: Parameters

    def predictor(self) -> Predictor:
        return Predictor(self.model, self.params, self.settings.task, self.settings.eval.grammar)

    def with_features(self, sizes: tuple[int, ...]) -> Parameters:
        """The parameters, with zero vectors for any prompt features that follow the model's own."""
        own = self.model.prompt_format.feature_sizes
        if "leaves" not in self.params or sizes[: len(own)] != own:
            return self.params
        table = np.pad(self.params["leaves"]["embedding"], [(0, sum(sizes[len(own) :])), (0, 0)])
        return {**self.params, "leaves": {"embedding": table}}


@lru_cache(maxsize=8)
def parameter_shapes(model: Model) -> Parameters:
    return jax.eval_shape(lambda: initial_parameters(model, jax.random.key(0)))


def load_model(name: str | os.PathLike[str]) -> TrainedModel:
    """A shipped model's name, or a folder. `DIR:best` picks the best checkpoint over the latest."""
    directory = absolute(locate_run(str(name).removesuffix(":best")))
    settings = read_settings(directory)
    model = build_model(settings.model, settings.task)
    if (directory / WEIGHTS).exists():
        params = _read_weights(directory / WEIGHTS)
        # Tracing the model is slow, and tests have checked the shipped ones.
        if directory.parent != absolute(SHIPPED):
            require(
                jax.tree.map(np.shape, params) == jax.tree.map(np.shape, parameter_shapes(model)),
                f"{directory / WEIGHTS} does not fit the model that {MANIFEST} describes",
            )
        return TrainedModel(directory, settings, model, params)
    # Orbax is slow to import, and the shipped models do without it.
    from algebra_jax.training.checkpoints import BEST, LATEST, Checkpoints

    folder = directory / (BEST if str(name).endswith(":best") else LATEST)
    target = {"params": devices.placed(parameter_shapes(model), devices.mesh_of(jax.devices()))}
    restored = Checkpoints(folder, read_only=True).restore(target) if folder.exists() else None
    if restored is None:
        raise ConfigError(f"{folder} has no checkpoint yet")
    return TrainedModel(directory, settings, model, devices.to_host(restored.items["params"]))


def _read_weights(path: epath.Path) -> Parameters:
    try:
        with np.load(io.BytesIO(path.read_bytes())) as arrays:
            flat = {name: array.astype(np.float32) for name, array in arrays.items()}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ConfigError(f"{path} is damaged: {error}") from None
    return traverse_util.unflatten_dict(flat, sep="/")


def export_model(name: str, destination: str) -> None:
    """Writes the manifest and half-precision weights, without the optimiser's state."""
    trained, folder = load_model(name), absolute(destination)
    require(not (folder / MANIFEST).exists(), f"{folder} already holds a model")
    flat = traverse_util.flatten_dict(trained.params, sep="/")
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **{name: array.astype(np.float16) for name, array in flat.items()})
    for file_name, contents in (
        (WEIGHTS, buffer.getvalue()),
        (MANIFEST, (trained.directory / MANIFEST).read_bytes()),
    ):
        with replacing(folder / file_name, "wb") as file:
            file.write(contents)

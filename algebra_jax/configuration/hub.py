"""Exported models on the Hugging Face Hub, named as hf://OWNER/NAME or hf://OWNER/NAME@REVISION."""

from functools import cache
from urllib.parse import quote

from etils import epath

from algebra_jax.configuration.own_code import CODE, named_parts
from algebra_jax.errors import ConfigError, require
from algebra_jax.storage import cache_folder, read_json

SCHEME, TRUST = "hf://", ":trust_code"
_BUILT_IN_TASKS = {
    f"{package}:{name}"
    for module, name in (
        ("decomposition", "DecompositionTask"),
        ("groebner", "GroebnerTask"),
        ("variable_order", "VariableOrderTask"),
        ("file_task", "FileTask"),
    )
    for package in ("algebra_jax", f"algebra_jax.tasks.{module}")
}


@cache
def download(name: str, manifest: str) -> epath.Path:
    """The model's folder in the cache. Its code comes too only if the name ends with TRUST."""
    is_trusted, bare = name.endswith(TRUST), name.removesuffix(TRUST).removeprefix(SCHEME)
    repository, _, revision = bare.partition("@")
    folder = cache_folder() / "hub" / quote(bare, safe="").replace(".", "%2E")
    try:
        import huggingface_hub
    except ImportError:
        raise ConfigError(f"{name} needs the extra: pip install 'algebra-jax[hub]'") from None
    try:
        huggingface_hub.snapshot_download(
            repository,
            revision=revision or None,
            local_dir=str(folder),
            allow_patterns=[manifest, "weights.npz", *([f"{CODE}/*.py"] if is_trusted else [])],
        )
    except Exception as error:  # Its errors come from several libraries, and share no base.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise ConfigError(f"cannot download {name}: {cause}") from None
    require((folder / manifest).exists(), f"{name} has no {manifest}: it is no exported model")
    contents = read_json(folder / manifest)
    config = contents.get("config") if isinstance(contents, dict) else None
    require(isinstance(config, dict), f"the {manifest} of {name} is damaged")
    # Any import path counts, since an installed module could do harm as well.
    code = [part for part in named_parts(config or {}) if part not in _BUILT_IN_TASKS]
    require(
        is_trusted or not code,
        f"{name} would run code of its own ({', '.join(code):.200}). Read that code first, and if "
        f"you trust it, name the model {name}{TRUST}, or give load_model trust_code=True",
    )
    return folder

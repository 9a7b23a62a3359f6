"""Files on disks and in buckets. A reader sees the old contents or the new, never a part."""

import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from typing import IO, Any

from etils import epath
from etils.epath import backend

from algebra_jax.errors import ConfigError, require


def is_local(path: epath.Path) -> bool:
    return "://" not in os.fspath(path)


def absolute(path: str | os.PathLike[str]) -> epath.Path:
    given = epath.Path(path)
    return given.expanduser().resolve() if is_local(given) else given


@contextlib.contextmanager
def replacing(path: epath.Path, mode: str = "w") -> Iterator[IO[Any]]:
    """A file that takes the place of `path` once it is complete."""
    if (
        is_local(path)
        and os.path.exists(path)
        and not (os.path.isfile(path) or os.path.isdir(path))
    ):
        with path.open(mode) as device:  # such as /dev/stdout, which must stay what it is
            yield device
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open(mode) as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def writing(path: str | os.PathLike[str], mode: str = "w") -> Iterator[IO[Any]]:
    """A path that a user named for output. `-` is standard output."""
    if is_standard_output(path):
        yield sys.stdout.buffer if "b" in mode else sys.stdout
        sys.stdout.flush()
    else:
        with replacing(absolute(path), mode) as file:
            yield file


def is_standard_output(path: str | os.PathLike[str] | None) -> bool:
    return path is not None and os.fspath(path) in ("-", "/dev/stdout")


def output_folder(path: str | os.PathLike[str]) -> epath.Path:
    require(not is_standard_output(path), "a folder cannot be written to standard output")
    return absolute(path)


def cache_folder() -> epath.Path:
    return absolute(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "algebra_jax"


def forget_listings(path: epath.Path) -> None:
    """gcsfs keeps a listing for ever, and so would never show what another host has written."""
    if not is_local(path):
        backend.fsspec_backend.fs(path).invalidate_cache()  # epath's own instance


def file_digest(path: epath.Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_json(path: epath.Path, value: Any) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value, indent=1) + "\n")


def read_json(path: epath.Path) -> Any:
    try:
        return json.loads(path.read_text())
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot read {path}: {error}") from None


def read_versioned(path: epath.Path, newest: int, keys: Sequence[str]) -> dict[str, Any]:
    contents = read_json(path)
    version = contents.get("format_version") if isinstance(contents, dict) else None
    require(isinstance(version, int), f"{path} is damaged: it has no format_version")
    require(
        contents["format_version"] <= newest,
        f"{path} has format version {version}, and this release reads up to {newest}: "
        "upgrade algebra-jax",
    )
    for key in keys:
        require(key in contents, f"{path} is damaged: it has no {key}")
    return contents

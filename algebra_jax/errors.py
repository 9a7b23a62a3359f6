"""Errors that a user can act on. The command line prints them without a traceback."""

import contextlib
import difflib
import logging
import traceback
from collections.abc import Iterable, Iterator
from functools import cache


class AlgebraError(Exception):
    """The base of every error that this package raises on purpose."""


class InputError(AlgebraError, ValueError):
    """A polynomial, system or file cannot be read. `quote` is the text at that place."""

    def __init__(
        self,
        cause: str,
        line: int | None = None,
        column: int | None = None,
        quote: str | None = None,
    ) -> None:
        super().__init__(cause, line, column, quote)
        self.cause, self.line, self.column, self.quote = cause, line, column, quote

    def __str__(self) -> str:
        place = (("line", self.line), ("column", self.column))
        prefix = ", ".join(f"{name} {number}" for name, number in place if number)
        message = f"{prefix}: {self.cause}" if prefix else self.cause
        return f"{message} (in {self.quote!r})" if self.quote else message

    def on_line(self, line: int | None) -> "InputError":
        """With this line, unless it names one already."""
        return self.moved_to(self.line or line)

    def moved_to(self, line: int | None) -> "InputError":
        return type(self)(self.cause, line or None, self.column, self.quote)


class OperandError(InputError, TypeError):
    """A polynomial cannot be combined with this kind of value."""


class DivisionError(InputError, ZeroDivisionError):
    """A quotient is no polynomial."""


class UnrepresentableError(InputError):
    """A valid problem lies outside what a task's encoding can hold."""


class ConfigError(AlgebraError, ValueError):
    """A config, or the choice of a model or work directory, is wrong."""


class RunError(AlgebraError, RuntimeError):
    """A run had to stop. Its last good checkpoint is intact."""


class Interrupted(AlgebraError):
    """A signal stopped a run, which saved a checkpoint first."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal


def require(condition: object, message: str) -> None:
    if not condition:
        raise ConfigError(message)


def require_at_least(least: float, section: str, settings: object, names: str) -> None:
    for name in names.split():
        require(getattr(settings, name) >= least, f"{section}.{name} must be {least} or more")


@cache
def warn_once(cause: str) -> None:
    logging.getLogger(__name__).warning("Warning: %s.", cause)


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest match, or else all the choices."""
    choices = sorted(known)
    if nearest := difflib.get_close_matches(name, choices, n=1):
        return f"did you mean {nearest[0]}?"
    return f"the choices are {', '.join(choices)}" if choices else "there are none to choose from"


@contextlib.contextmanager
def running_user_code(name: str) -> Iterator[None]:
    """Turns a failure into one line that says where in the user's file it was."""
    try:
        yield
    except AlgebraError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        is_placed = isinstance(error, SyntaxError)  # Its own message names the line.
        where = "" if is_placed else f" (line {frame.lineno} of {frame.filename})"
        raise ConfigError(f"{name} failed: {type(error).__name__}: {error}{where}") from error

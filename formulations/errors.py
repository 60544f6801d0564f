"""The errors that the package raises on purpose. Each message is complete without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

# Set in the environment of every child process, where starting another benchmark would never end.
CHILD_PROCESS_VARIABLE = "FORMULATIONS_CHILD"


class FormulationsError(Exception):
    """Base of every error raised on purpose."""


class InputError(FormulationsError, ValueError):
    """A wrong call or unusable input."""


class ModelError(FormulationsError):
    """A model that is not a linear or mixed-integer linear program."""


class InfeasibleError(ModelError):
    """A model that is found infeasible during compilation, before any solver runs.

    `model` is the CompiledModel, for a diagnosis. It is None in a copy that another process sent.
    """

    def __init__(self, message: str, model: Any = None) -> None:
        super().__init__(message)
        self.model = model

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), self.args


class UnsupportedError(FormulationsError):
    """A valid model that this solver does not support. It is recorded as a status, not as a failure."""


class NoOptimumError(FormulationsError):
    """A solve that gave no verified optimum. `status` says how it ended, as in trials.csv.

    `incumbent` is the SolveResult of the best verified solution at a limit, or None.
    """

    def __init__(self, message: str, status: str = "error", incumbent: Any = None) -> None:
        super().__init__(message)
        self.status, self.incumbent = status, incumbent


class VerificationError(FormulationsError):
    """A solution that fails verification against the model or the raw data."""


@contextmanager
def wrap_read_errors(path: object) -> Iterator[None]:
    """Convert an OSError into an InputError that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def make_unknown_name_error(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a `name` that is not in `known`, with the closest match."""
    by_folded = {option.casefold(): option for option in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return InputError(f'Unknown {kind} "{name}". Did you mean "{by_folded[nearest[0]]}"?')
    options = list(by_folded.values())
    shown = ", ".join(options[:20]) + (f" and {len(options) - 20} more" if len(options) > 20 else "")
    return InputError(f'Unknown {kind} "{name}". Choose from: {shown or "(there are none)"}.')

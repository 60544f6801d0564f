"""An exception in a user's code, as one line that points at that code."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from formulations.errors import FormulationsError, InputError
from formulations.redaction import redact_secrets

_PACKAGE_DIRECTORY = Path(__file__).parent
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def is_user_file(filename: str) -> bool:
    """Whether a source file is the user's own, rather than part of an installed library."""
    path = Path(filename)
    is_builtin = filename.startswith("<frozen") or path.is_relative_to(_STANDARD_LIBRARY)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not (is_builtin or is_installed or path.is_relative_to(_PACKAGE_DIRECTORY))


def format_user_error(error: BaseException) -> str:
    """`models.py, line 12: KeyError: 'depot'`, from the innermost frame that is the user's."""
    message = " ".join(redact_secrets(str(error.msg if isinstance(error, SyntaxError) else error)).split())
    if not isinstance(error, FormulationsError):
        message = f"{type(error).__name__}: {message}".removesuffix(": ")
    if isinstance(error, SyntaxError) and error.filename:
        return f"{Path(error.filename).name}, line {error.lineno}: {message}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if is_user_file(frame.filename) and not frame.filename.endswith((".pyx", ".pxi")):
            # A function that was pickled from a script or a notebook has lost its file's name.
            location = f"{frame.name}()" if frame.filename.startswith("<") else Path(frame.filename).name
            return f"{location}, line {frame.lineno}: {message}"
    return message


@contextmanager
def wrap_user_errors() -> Iterator[None]:
    """Raise any error of the user's code as an InputError. For code that runs before the first trial."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise InputError(format_user_error(error)) from error

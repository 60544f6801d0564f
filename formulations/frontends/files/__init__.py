"""MPS and LP files. This module imports no parser, so that testing a file name is cheap."""

import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from formulations.core.model import CompiledModel

SUFFIX = re.compile(r"(?<=.)\.(mps|lp)(\.gz|\.bz2)?$", re.IGNORECASE)


def is_model_file(path: str | PathLike[str]) -> bool:
    """Whether the name ends in .mps or .lp, in any case, optionally followed by .gz or .bz2."""
    return SUFFIX.search(Path(path).name) is not None


def strip_model_suffix(path: str | PathLike[str]) -> str:
    """Return the file name without its format and compression suffixes."""
    return SUFFIX.sub("", Path(path).name)


def accepts(model: object) -> bool:
    return isinstance(model, str | PathLike)


def load_compiler() -> Callable[[str | PathLike[str]], CompiledModel]:
    from formulations.frontends.files.reader import read_model

    return read_model

"""The instances of a study, whether a problem makes them or they come ready-made."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from formulations.errors import wrap_read_errors


@dataclass(frozen=True, eq=False)
class Instance:
    """One instance: the keywords from which its problem makes it, or else the data itself."""

    label: str
    parameters: dict[str, Any] = field(default_factory=dict)
    """Every parameter's value, as run.json shows it."""
    fingerprints: dict[str, str] = field(default_factory=dict)
    given: dict[str, Any] = field(default_factory=dict)
    data: Any = None
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """The secrets among its arguments, for each process that runs it to redact. Never stored."""


@dataclass(frozen=True, eq=False)
class InstanceFiles:
    """The data of an instance that is stored in files: for each formulation, its model or its .dat file."""

    paths: dict[str, Path]
    contents: dict[Path, bytes] = field(default_factory=dict, repr=False)

    def embed_contents(self) -> InstanceFiles:
        """With the files' contents, for a machine that may not share this one's disk."""
        contents = {}
        for path in self.paths.values():
            with wrap_read_errors(path):
                contents[path] = path.read_bytes()
        return replace(self, contents=contents)

    def get_path(self, formulation: str) -> Path:
        path = self.paths[formulation]
        if path not in self.contents or (path.is_file() and path.read_bytes() == self.contents[path]):
            return path
        copy = Path(tempfile.mkdtemp(), path.name)  # in the run's temporary directory, removed at its end
        copy.write_bytes(self.contents[path])
        return copy


@dataclass(frozen=True, eq=False)
class DataOverride:
    """Data that replaces the result of one instance function."""

    instance: Instance
    replaces: Callable[..., Any]
    keywords: dict[str, Any]
    """With which that function would make data of the same size, for the problem to validate."""
    notes: list[str]

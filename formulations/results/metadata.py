"""run.json: what was run and where, and how two such records differ."""

import os
import platform
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

FORMAT_VERSION = 2
PACKAGES = ("lp-formulations", "pyomo", "highspy", "numpy", "scipy")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
MAX_REPORTED_CHANGES = 6


@dataclass(frozen=True)
class RunConfig:
    """How each trial is run and verified."""

    repeats: int | None = None
    time_limit: float = 300.0
    memory_limit: float | None = None
    tolerance: float = 1e-6
    mip_gap: float = 1e-4
    threads: int = 1
    race: bool = False
    shuffle: bool | None = None
    """Whether each repeat gets a new order and solver seed. None means for integer models only."""
    logs: bool = False

    @property
    def default_repeats(self) -> int:
        return self.repeats or 5

    @property
    def phase_limit(self) -> float:
        """For each build, load and check. A limit of a second or two is meant for the solver alone."""
        return max(self.time_limit, 5.0)


@dataclass(frozen=True, kw_only=True)
class StudyDesign(RunConfig):
    """The configuration, and the formulations, instances, seeds and solvers that ran with it."""

    formulations: dict[str, list[str]]
    instances: dict[str, dict[str, dict[str, Any]]]
    """By problem and label, every parameter's value."""
    seeds: list[int]
    solvers: list[str]


@dataclass(frozen=True)
class Environment:
    """A machine, its package versions, and the description of each solver on it."""

    machine: dict[str, Any]
    packages: dict[str, str]
    solvers: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class RunMetadata(Environment):
    """The content of run.json."""

    format_version: int
    started: str
    command: str
    study: StudyDesign
    fingerprints: dict[str, str]
    """A digest of each file, function or table that the models came from."""
    notes: list[str]
    threads: dict[str, int]
    finished: str | None = None


def get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def detect_environment(solvers: dict[str, dict[str, Any]]) -> Environment:
    from importlib.metadata import version

    import psutil

    processor = platform.processor() or platform.machine()
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    machine = {
        "processor": processor,
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "system": f"{platform.system()} {platform.machine()}",
    }
    packages = {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    return Environment(machine, packages, solvers)


def find_incompatibilities(old: RunMetadata, new: RunMetadata) -> list[str]:
    """List the differences that prevent two runs from sharing a results directory."""
    changes = [
        *describe_differences(_get_identity(old), _get_identity(new)),
        *find_modified_sources(old, new),
    ]
    sources = old.fingerprints.keys() ^ new.fingerprints.keys()
    # What follows would only repeat a change in the study.
    changes = changes or [f"{name} is now used, or no longer" for name in sorted(sources)]
    return (changes or list(describe_differences(old.solvers, new.solvers, "solver ")))[:MAX_REPORTED_CHANGES]


def find_modified_sources(old: RunMetadata, new: RunMetadata) -> list[str]:
    """One phrase for each model or data file that both runs used, with other contents."""
    before, after = old.fingerprints, new.fingerprints
    return [f"{name} has changed" for name in before if after.get(name, before[name]) != before[name]]


def _get_identity(run: RunMetadata) -> dict[str, Any]:
    origin = {"the results format": run.format_version, "processor": run.machine["processor"]}
    return {**run.packages, **origin, **asdict(run.study), "logs": None}


def describe_differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """One phrase for each value that differs between two nested records."""
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from describe_differences(before, after, f"{prefix}{key}: ")
        elif isinstance(before, dict) or isinstance(after, dict):
            yield f"{prefix}{key} is {'gone' if after is None else 'new'}"
        elif before != after:
            before, after = ("not set" if value is None else value for value in (before, after))
            yield f"{prefix}{key} was {before} and is now {after}"

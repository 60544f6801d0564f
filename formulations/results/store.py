"""A results directory that one run has locked for writing."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from itertools import count
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from formulations.atomic_write import TEMPORARY_SUFFIX, write_file_atomically
from formulations.errors import InputError
from formulations.results import serialization
from formulations.results.findings import FINDINGS_FILE, Finding, encode_findings, read_findings
from formulations.results.grouping import group_by
from formulations.results.metadata import RunMetadata, find_incompatibilities, get_timestamp
from formulations.results.serialization import RUN_FILE, TRIALS_FILE, encode_csv, wrap_write_errors
from formulations.results.trial import JobKey, Trial, TrialOutcome

LOCK_FILE = ".lock"


class ResultStore:
    """Appends trials to a new directory, or to one that contains part of the same study."""

    def __init__(self, path: Path, run: RunMetadata) -> None:
        self.path = path
        stored_form = msgspec.convert(serialization.convert_to_json(run), RunMetadata)
        if not (path / RUN_FILE).exists():
            serialization.write_json(path / RUN_FILE, run)
        elif changed := find_incompatibilities(serialization.read_metadata(path), stored_form):
            raise InputError(
                f"{path} holds trials of another study, which must not be mixed with these: "
                f"{'; '.join(changed)}. Choose a new --out."
            )
        trials, length = serialization.read_trials(path)
        findings, findings_length = read_findings(path)
        self._lengths = {TRIALS_FILE: length, FINDINGS_FILE: findings_length}
        self._findings = group_by(findings, lambda finding: finding.job)
        self._jobs = group_by(trials, lambda trial: trial.job)
        self._patterns = serialization.read_patterns(path)
        self._mutex = threading.Lock()
        if not length:
            self._append_bytes(TRIALS_FILE, encode_csv([serialization.TRIAL_COLUMNS]))

    def get_trials(self, job: JobKey) -> list[Trial]:
        with self._mutex:
            return list(self._jobs[job])

    def add_outcome(self, outcome: TrialOutcome) -> None:
        """Store `outcome`. Its row is written last, so that a stored trial has its log and pattern."""
        trial = outcome.trial
        with self._mutex, wrap_write_errors(self.path):
            if outcome.pattern and trial.formulation not in self._patterns:
                size = {name: getattr(trial, name) for name in ("instance", "rows", "columns", "nonzeros")}
                self._patterns[trial.formulation] = size | {"cells": outcome.pattern}
                serialization.write_json(self.path / serialization.PATTERNS_FILE, self._patterns)
            if outcome.log:
                (self.path / "logs").mkdir(exist_ok=True)
                write_file_atomically(self.path / "logs" / _make_log_name(trial), outcome.log.encode())
            self._append_bytes(TRIALS_FILE, encode_csv([serialization.serialize_trial(trial)]))
            self._jobs[trial.job].append(trial)

    def get_findings(self, job: JobKey) -> list[Finding]:
        with self._mutex:
            return list(self._findings[job])

    def add_findings(self, findings: list[Finding]) -> None:
        with self._mutex, wrap_write_errors(self.path):
            self._append_bytes(FINDINGS_FILE, encode_findings(findings))
            for finding in findings:
                self._findings[finding.job].append(finding)

    def mark_finished(self, solvers: list[str] | None = None) -> None:
        """Record that no trial is missing, and the solvers if they were chosen along the way."""
        if not (run := serialization.read_metadata(self.path)).finished:
            run = replace(run, study=replace(run.study, solvers=solvers or run.study.solvers))
            with wrap_write_errors(self.path):
                serialization.write_json(self.path / RUN_FILE, replace(run, finished=get_timestamp()))

    def _append_bytes(self, name: str, row: bytes) -> None:
        with (self.path / name).open("a+b") as file:
            file.truncate(self._lengths[name])  # drop a row that an earlier run left half written
            file.seek(max(self._lengths[name] - 1, 0))
            if file.read(1) not in b"\r\n":  # an editor may have saved the last row without its line end
                row = b"\r\n" + row
            file.write(row)
            file.flush()
            os.fsync(file.fileno())
        self._lengths[name] += len(row)


@contextmanager
def open_store(path: Path | None, run: RunMetadata) -> Iterator[ResultStore]:
    """Lock the directory `path` for this run. If `path` is None, create one under results/."""
    with ExitStack() as stack:
        with wrap_write_errors(path or Path("results")):
            path = path or _create_output_directory()
            require_output_directory(path)
            path.mkdir(parents=True, exist_ok=True)
        with wrap_write_errors(path):
            try:
                stack.enter_context(FileLock(path / LOCK_FILE, timeout=0))
            except Timeout:
                raise InputError(f"Another run is writing to {path}. Wait, or change --out.") from None
            store = ResultStore(path, run)
        yield store


def require_output_directory(path: Path) -> None:
    """Raise InputError unless `path` is absent, empty or a results directory."""
    with wrap_write_errors(path):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, but --out must be a directory.")
        names = [entry.name for entry in path.iterdir()] if path.exists() else []
    if RUN_FILE in names:
        serialization.read_metadata(path)
    elif unrelated := [name for name in names if name != LOCK_FILE and not name.endswith(TEMPORARY_SUFFIX)]:
        raise InputError(f"Output directory {path} contains {min(unrelated)} but no run.json. Change --out.")


def _create_output_directory() -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")
    for attempt in count():
        path = Path("results", f"{stamp}-{attempt}" if attempt else stamp)
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    return path


def _make_log_name(trial: Trial) -> str:
    """Readable, safe on any file system, and distinct even where the readable part is not."""
    cell = f"{trial.formulation} {trial.solver} {trial.instance}"
    readable = re.sub(r"[^A-Za-z0-9=.-]+", "_", cell)[:120].lstrip(".-")
    digest = sha256(ascii(cell).encode()).hexdigest()[:6]
    return f"{readable}_seed{trial.seed}_repeat{trial.repeat}_{digest}.log"

"""Serialise the user's code and models for another process, on this machine or another."""

import inspect
import io
import re
import shlex
import sys
from annotationlib import Format, get_annotations
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any
from uuid import UUID, uuid4
from weakref import WeakKeyDictionary

import cloudpickle

from formulations.core.problem import Problem
from formulations.errors import InputError, wrap_read_errors
from formulations.frontends.registry import collect_reducers
from formulations.redaction import find_secrets, redact_argument, register_secrets
from formulations.study.fingerprints import compute_digest, hash_path
from formulations.study.snapshot import ModuleSnapshot, collect_local_modules
from formulations.tracebacks import format_user_error, is_user_file

BUILT_IN_PROBLEMS = ("lad", "chebyshev")
SCRIPT_MODULE = "__models__"
READS_ARGUMENTS = re.compile(rb"\b(argv|parse_args)\b")


@dataclass(frozen=True)
class Source:
    """Named objects, frozen when the study began: a script that defines them, or a pickle of them."""

    directory: Path = field(compare=False)
    files: dict[str, bytes] = field(compare=False, repr=False)
    fingerprints: dict[str, str] = field(compare=False)
    script: str | None = field(default=None, compare=False)
    arguments: Sequence[str] = field(default=(), compare=False, repr=False)
    """The script's `sys.argv[1:]`."""
    pickled: bytes = field(default=b"", compare=False, repr=False)
    identity: UUID = field(default_factory=uuid4)
    """Makes the copies in other processes equal, so that each process runs the code once."""

    @classmethod
    def from_script(cls, path: Path, arguments: Sequence[str] = ()) -> Source:
        with wrap_read_errors(path):
            path = path.resolve(strict=True)
            files = collect_local_modules(path)
        fingerprints = _hash_files(files)
        if arguments:  # redacted, since the digest of a short secret could be reversed
            digest = compute_digest(redact_argument(shlex.join(arguments)))
            fingerprints[f"the argument list of {path.name}"] = digest
        return cls(path.parent, files, fingerprints, script=path.name, arguments=arguments)

    @classmethod
    def from_objects(cls, objects: Mapping[str, Any]) -> Source:
        title, pickled = ", ".join(objects), io.BytesIO()
        try:
            (pickler := _Pickler(pickled)).dump(objects)
        except Exception as error:
            raise InputError(
                f'"{title}" cannot be sent to a child process ({error}). '
                "Put it in a file of its own, and name that file as the target."
            ) from error
        modules = sorted(pickler.modules)
        directory = next(iter(pickler.modules), Path()).parent
        files = collect_local_modules(*(path for path in modules if path.parent == directory))
        code = {f"the code of {title}": compute_digest(*sorted(pickler.functions), *map(hash_path, modules))}
        return cls(directory, files, code | _hash_files(files), pickled=pickled.getvalue())

    @contextmanager
    def open_objects(self) -> Iterator[Mapping[str, Any]]:
        """The objects by name. Within this block, their code can import sibling modules."""
        snapshot, objects = _LOADED.get(self) or (ModuleSnapshot(self.directory, self.files), None)
        with snapshot.install_finder():
            if objects is None:
                objects = self._run_script(snapshot) if self.script else cloudpickle.loads(self.pickled)
                _LOADED[self] = snapshot, objects
            yield objects

    def _run_script(self, snapshot: ModuleSnapshot) -> dict[str, Any]:
        assert self.script is not None
        module = ModuleType(SCRIPT_MODULE)
        sys.modules[SCRIPT_MODULE] = snapshot.modules[SCRIPT_MODULE] = module  # dataclasses look it up
        module.__file__ = str(self.directory / self.script)
        # The script may add formulations to the built-in problems, which then count as its own.
        built_in = load_built_in_problems().values() if self._may_use_built_in_problems() else ()
        before = {problem: dict(problem.formulations) for problem in built_in}
        register_secrets(*find_secrets("", " ".join(self.arguments)))
        arguments, sys.argv = sys.argv, [module.__file__, *self.arguments]
        try:
            self._execute_code(self.files[self.script], module)
            objects = vars(module) | {f"<{p.name}>": p for p in before if p.formulations != before[p]}
            copies = {id(each): replace(each, formulations=dict(each.formulations)) for each in before}
            return {name: copies.get(id(value), value) for name, value in objects.items()}
        finally:
            sys.argv = arguments
            for problem, formulations in before.items():
                problem.formulations.clear()
                problem.formulations.update(formulations)

    def _may_use_built_in_problems(self) -> bool:
        """They import Pyomo, which a script of another library does not need."""
        pattern = re.compile(rf"\b({'|'.join(BUILT_IN_PROBLEMS)})\b".encode())
        return are_built_in_problems_imported() or any(map(pattern.search, self.files.values()))

    def _execute_code(self, code: bytes, module: ModuleType) -> None:
        try:
            exec(compile(code, str(module.__file__), "exec"), vars(module))
        except (SystemExit, IndexError, ValueError) as error:  # what a missing argument raises
            if isinstance(error, SystemExit) and not error.code:
                return
            if self.arguments or not READS_ARGUMENTS.search(code):
                raise
            hint = 'If the script needs arguments, pass them with --script-args "..."'
            raise InputError(f"{format_user_error(error).rstrip('.')}. {hint}.") from error


_LOADED: WeakKeyDictionary[Source, tuple[ModuleSnapshot, Mapping[str, Any]]] = WeakKeyDictionary()


class _Pickler(cloudpickle.Pickler):
    """Records the user's code that a pickle depends on: the modules that it names, and other functions."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: dict[Path, None] = {}
        self.functions: set[str] = set()
        self._reducers = collect_reducers()
        self._reduced_types = tuple(self._reducers)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, self._reduced_types):
            return next(reduce for kind, reduce in self._reducers.items() if isinstance(value, kind))(value)
        if isinstance(value, FunctionType | ModuleType | type):
            name = value.__name__ if isinstance(value, ModuleType) else value.__module__
            file = getattr(sys.modules.get(name), "__file__", None) if name != "__main__" else None
            if file and is_user_file(file):
                self.modules[Path(file)] = None
            elif not file and isinstance(value, FunctionType):
                # Not the whole script or notebook, most of which has nothing to do with the models.
                text = value.__code__.co_code.hex()
                with suppress(OSError):  # typed at a prompt
                    text = inspect.getsource(value)
                self.functions.add(text)
        try:
            return super().reducer_override(value)
        except NameError:  # cloudpickle evaluates annotations, which may name a TYPE_CHECKING-only import
            return super().reducer_override(_copy_with_resolved_annotations(value))


def _copy_with_resolved_annotations(function: FunctionType) -> FunctionType:
    parts = function.__name__, function.__defaults__, function.__closure__, function.__kwdefaults__
    copy = FunctionType(function.__code__, function.__globals__, *parts)
    hints = get_annotations(function, format=Format.FORWARDREF)
    copy.__annotations__ = {name: hint for name, hint in hints.items() if "ForwardRef" not in repr(hint)}
    vars(copy).update(vars(function))
    return copy


def are_built_in_problems_imported() -> bool:
    return any(f"formulations.{name}" in sys.modules for name in BUILT_IN_PROBLEMS)


def load_built_in_problems() -> dict[str, Problem]:
    return {name: import_module(f"formulations.{name}").problem for name in BUILT_IN_PROBLEMS}


def find_problems(objects: Mapping[str, Any]) -> list[Problem]:
    return list(dict.fromkeys(value for value in objects.values() if isinstance(value, Problem)))


def _hash_files(files: dict[str, bytes]) -> dict[str, str]:
    return {name: compute_digest(code) for name, code in files.items()}

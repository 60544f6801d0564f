"""From what the user names to problems and their formulations."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any

from formulations.core.problem import Problem
from formulations.errors import InputError, make_unknown_name_error, wrap_read_errors
from formulations.frontends.files import is_model_file
from formulations.frontends.registry import MODEL_KINDS, is_model_object
from formulations.frontends.unsupported import describe_conversion
from formulations.study.directories import is_data_file, label_paths, list_files
from formulations.study.instances import Instance
from formulations.study.settings import resolve_path
from formulations.study.sources import (
    BUILT_IN_PROBLEMS,
    Source,
    are_built_in_problems_imported,
    find_problems,
    load_built_in_problems,
)
from formulations.study.standalone import StandaloneFactory, StandaloneModels
from formulations.tracebacks import wrap_user_errors

TARGET_KINDS = "a model (.py, .mps, .lp), a directory of models, data for one (.dat) or a study (.toml)"


@dataclass(frozen=True)
class Selection:
    """The user's targets, sorted by kind, before any of the user's code has run."""

    sources: list[tuple[str | None, Source]]
    """Scripts and problems. A script that is a value of a dictionary has its key."""
    standalone: StandaloneModels
    names: list[str]
    built_in: Source | None
    """The caller's copy of our problems, if it has imported them and so may have added formulations."""


@dataclass(frozen=True)
class Target:
    """A problem, the formulations chosen from it, and how another process gets its code."""

    problem: Problem
    formulations: tuple[str, ...]
    source: Source
    instances: Sequence[Instance] = ()
    """Those that come ready-made. Without any, the problem makes its own."""


def classify_targets(targets: Sequence[Any], script_args: Sequence[str] = ()) -> Selection:
    code_given = any(not isinstance(each, str) or each.lower().endswith(".py") for each in targets)
    names = [each for each in targets if isinstance(each, str) and _is_name(each, code_given)]
    sources: list[tuple[str | None, Source]] = []
    files, directories, objects, data_files = {}, {}, {}, []
    others = [each for each in targets if not (isinstance(each, str) and each in names)]
    for name, target in _name_targets(others):
        if isinstance(target, Problem | ModuleType) and name is None:
            sources.append((None, _make_problem_source(target)))
        elif not isinstance(target, Path):
            if not (name and (callable(target) or is_model_object(target))):
                raise InputError(
                    describe_conversion(target)
                    or f"A {type(target).__name__} is not a target. Give a name, a path, a Problem, "
                    f"{MODEL_KINDS}, a function that returns one, or a dictionary of the last three."
                )
            objects[name] = target
        elif target.is_dir():
            if not list_files(target, is_model_file) and (found := list_files(target, is_data_file)):
                data_files += found
            else:
                directories[str(name)] = target
        elif is_data_file(target):
            data_files.append(target)
        elif is_model_file(target):
            files[str(name)] = target
        elif target.suffix.lower() == ".py":
            sources.append((name, Source.from_script(target, script_args)))
        else:
            raise _make_file_type_error(target)
    if script_args and not any(each.script for _, each in sources):
        raise InputError("--script-args needs a script (.py) among the targets.")
    source = Source.from_objects(objects) if objects else None
    factories = {name: StandaloneFactory(name, source, name) for name in objects}
    imported = are_built_in_problems_imported()
    built_in = Source.from_objects(load_built_in_problems()) if imported and (names or not targets) else None
    return Selection(sources, StandaloneModels(files, directories, factories, data_files), names, built_in)


def should_preload_pyomo(targets: Sequence[Any]) -> bool:
    """Whether the targets probably need Pyomo. A wrong answer only costs time."""
    return not targets or any(map(_may_need_pyomo, targets))


def _may_need_pyomo(target: Any) -> bool:
    if not isinstance(target, str | os.PathLike):
        return "pyomo.core" in sys.modules
    if (path := resolve_path(target)).suffix.lower() == ".py":
        with suppress(OSError):  # reported when the targets are classified
            return b"pyomo" in path.read_bytes()
    return str(target).partition("-")[0] in BUILT_IN_PROBLEMS


def _is_name(word: str, code_given: bool) -> bool:
    """A bare word names a problem or formulation, unless it can only be a directory."""
    path = Path(word)
    if is_model_file(path) or path.suffix.lower() in (".py", ".dat") or word.endswith(("/", os.sep)):
        return False
    is_built_in = _normalize_name(word).partition("-")[0] in BUILT_IN_PROBLEMS
    return (len(path.parts) == 1 and (code_given or is_built_in)) or not resolve_path(word).is_dir()


def _name_targets(targets: Sequence[Any]) -> Iterator[tuple[str | None, Any]]:
    """Each target once, with the name that it has as a formulation, and with text as a path that exists."""
    entries: list[tuple[str | None, Any]] = []
    for target in targets:
        if isinstance(target, Mapping) and not is_model_object(target):
            if not target:
                raise InputError("The dictionary of models is empty.")
            entries += [(str(key), value) for key, value in target.items()]
        else:
            entries.append((None, target))
    entries = [(name, _require_path(it) if isinstance(it, str | os.PathLike) else it) for name, it in entries]
    paths = [it for name, it in entries if name is None and isinstance(it, Path)]
    models = label_paths(path for path in paths if path.is_dir() or is_model_file(path))
    labels = {path: label for label, path in models.items()}
    seen: dict[Any, Any] = {}
    for name, target in entries:
        name = name or (labels.get(target) if isinstance(target, Path) else _get_default_name(target))
        identity = target if isinstance(target, Path) else id(target)
        if (key := name or identity) not in seen:
            seen[key] = identity
            yield name, target
        elif seen[key] != identity:
            raise InputError(f'Two models are named "{name}". Pass a dictionary, with a name for each.')


def _require_path(target: str | os.PathLike[str]) -> Path:
    with wrap_read_errors(path := resolve_path(target)):
        path.stat()
    return path.absolute()


def _get_default_name(target: Any) -> str | None:
    if isinstance(target, Problem | ModuleType):
        return None
    name = getattr(target, "name" if is_model_object(target) else "__name__", None)
    return "model" if name in (None, "unknown", "NoName", "<lambda>") else str(name).strip("'")


def _make_problem_source(target: Problem | ModuleType) -> Source:
    if not (problems := [target] if isinstance(target, Problem) else find_problems(vars(target))):
        name = getattr(target, "__name__", "")
        raise InputError(f"Module {name} holds no Problem. Pass its models, or its file.")
    return Source.from_objects({problem.name: problem for problem in problems})


def select_targets(selection: Selection) -> list[Target]:
    """Run the sources here. Each gives all of its problems, unless names beside it pick some of them."""
    groups = list(_load_target_groups(selection))
    given: dict[str, Target] = {}
    for target in chain(*groups):
        if given.setdefault(target.problem.name, target) is not target:
            raise InputError(f'Two problems are named "{target.problem.name}". Rename one of them.')
    built_in = []
    if selection.names or not groups:
        source = selection.built_in or Source.from_objects(load_built_in_problems())
        with source.open_objects() as objects:
            built_in = _make_targets(find_problems(objects), source)
    known = {target.problem.name: target for target in built_in} | given
    picked = [_find_target(name, list(known.values())) for name in selection.names]
    named = {target.problem.name for target in picked}
    unfiltered = [group for group in groups if not any(each.problem.name in named for each in group)]
    chosen: dict[str, dict[str, None]] = {}
    for target in [*chain(*unfiltered), *picked] or built_in:
        name = target.problem.name
        if not target.formulations:
            raise InputError(f'Problem "{name}" has no formulations. Add one with its decorator.')
        chosen.setdefault(name, {}).update(dict.fromkeys(target.formulations))
    return [replace(known[name], formulations=tuple(each)) for name, each in chosen.items()]


def _load_target_groups(selection: Selection) -> Iterator[list[Target]]:
    standalone = selection.standalone
    for name, source in selection.sources:
        with wrap_user_errors(), source.open_objects() as objects:
            problems = find_problems(objects) if name is None else []
        if problems:
            yield _make_targets(problems, source)
        else:
            standalone = standalone.add_script(source, objects, name)
    if found := standalone.build_problem():
        problem, source, instances = found
        yield [Target(problem, tuple(problem.formulations), source, instances)]


def _make_targets(problems: list[Problem], source: Source) -> list[Target]:
    return [Target(problem, tuple(problem.formulations), source) for problem in problems]


def _find_target(name: str, targets: list[Target]) -> Target:
    options = {target.problem.name: target for target in targets}
    options |= {each: replace(t, formulations=(each,)) for t in targets for each in t.formulations}
    normalized = {_normalize_name(option): option for option in options}
    if (match := name if name in options else normalized.get(_normalize_name(name))) is not None:
        return options[match]
    if (path := resolve_path(name)).is_file():
        raise _make_file_type_error(path)
    if len(path.parts) > 1 and not path.exists():
        raise InputError(f"Cannot read {path}: there is no such file or directory.")
    raise make_unknown_name_error("problem or formulation", name, options)


def _make_file_type_error(path: Path) -> InputError:
    return InputError(f"{path.name} is not {TARGET_KINDS}. For a table, use --data.")


def _normalize_name(name: str) -> str:
    return name.casefold().replace("_", "-")

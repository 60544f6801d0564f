"""Models that come without a Problem: files, directories, scripts, model objects and functions.

Whatever is given side by side becomes the formulations of one problem.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from formulations.core.problem import Problem
from formulations.errors import InputError
from formulations.frontends.files import strip_model_suffix
from formulations.frontends.registry import MODEL_KINDS, is_model_object
from formulations.frontends.unsupported import describe_conversion
from formulations.study import directories
from formulations.study.instances import Instance, InstanceFiles
from formulations.study.sources import Source


@dataclass(frozen=True)
class StandaloneFactory:
    """The factory of one standalone formulation: a file of the instance's, or an object of a source."""

    name: str
    source: Source | None = None
    key: str = ""

    @property
    def origin(self) -> str:
        return Path(self.source.script).stem if self.source and self.source.script else self.name

    def has_instance(self, instance: Instance) -> bool:
        return self.source is not None or self.name in instance.data.paths

    def __call__(self, files: InstanceFiles) -> Any:
        if self.source is None:
            return files.get_path(self.name)
        with self.source.open_objects() as objects:
            model = objects[self.key]
            model = model if is_model_object(model) else model()
            if not is_abstract(model):
                return model
            return _instantiate_model(model, files.get_path(self.name) if self.name in files.paths else None)


@dataclass(frozen=True)
class StandaloneModels:
    """The standalone targets of a study, each under the name of its formulation."""

    files: dict[str, Path] = field(default_factory=dict)
    directories: dict[str, Path] = field(default_factory=dict)
    objects: dict[str, StandaloneFactory] = field(default_factory=dict)
    data_files: Sequence[Path] = ()

    def add_script(
        self, source: Source, objects: Mapping[str, Any], name: str | None = None
    ) -> StandaloneModels:
        """Add the models at a script's top level, or under `name` its only one."""
        keys, script = _find_models(objects, abstract=bool(self.data_files)), Path(source.script or "")
        if not keys and self.data_files:
            raise InputError(f"{script} has no AbstractModel at its top level, so it takes no .dat file.")
        if not keys:
            raise InputError(_describe_missing_model(script, objects))
        if name is not None and len(keys) > 1:
            listed = ", ".join(keys)
            raise InputError(f'{script} holds {len(keys)} models ({listed}), but "{name}" must be one.')
        named = {name or f"{script.stem}-{key.replace('_', '-')}": key for key in keys}
        if duplicates := named.keys() & {*self.objects, *self.files}:
            raise InputError(f'Two models are named "{min(duplicates)}". Rename one of them.')
        factories = {each: StandaloneFactory(each, source, key) for each, key in named.items()}
        return replace(self, objects=self.objects | factories)

    def build_problem(self) -> tuple[Problem, Source, list[Instance]] | None:
        if self.directories and (self.files or self.objects):
            raise InputError("Give directories or single models, but not both: they would not pair up.")
        if self.data_files and (self.files or not self.objects):
            raise InputError("A .dat file is for an AbstractModel: give it beside that model's .py file.")
        members = self.objects | {name: StandaloneFactory(name) for name in self.files | self.directories}
        if not members:
            return None
        formulations = dict[str, Any](members)
        problem = Problem(self._infer_name(), make_empty_instance, formulations=formulations)
        fingerprints: dict[str, str] = {}
        for member in self.objects.values():
            fingerprints |= member.source.fingerprints if member.source else {}
        source = replace(Source.from_objects({problem.name: problem}), fingerprints=fingerprints)
        return problem, source, self._build_instances()

    def _infer_name(self) -> str:
        """What the names of the scripts, files or directories begin with."""
        names = [member.origin for member in self.objects.values()]
        names += [*map(strip_model_suffix, self.files.values()), *self.directories]
        shared = min(names, key=len)
        while not all(name.startswith(shared) for name in names):
            shared = shared[:-1]
        mid_word = shared[-1:].isalpha() and any(name[len(shared) :][:1].isalpha() for name in names)
        return "models" if mid_word else shared.strip("-_. ") or "models"

    def _build_instances(self) -> list[Instance]:
        if self.directories:
            return directories.pair_instances(self.directories)
        paths = directories.label_paths(self.data_files, lambda path: path.stem)
        files = {label: dict.fromkeys(self.objects, path) for label, path in paths.items()}
        files = files or {"default": self.files}
        return [Instance(label, data=InstanceFiles(each)) for label, each in files.items()]


def make_empty_instance() -> None:
    """The instance function of standalone models, which take no parameters."""


def _describe_missing_model(script: Path, objects: Mapping[str, Any]) -> str:
    for key, value in objects.items():
        if conversion := describe_conversion(value, key):
            return f"{script}: {conversion}"
    return (
        f"{script} has no Problem and no model at its top level. Add a line such as `model = build()`, "
        f'outside any function and any `if __name__ == "__main__":`, where build() returns {MODEL_KINDS}.'
    )


def _is_child_block(model: Any) -> bool:
    return hasattr(model, "parent_block") and model.parent_block() is not None


def is_abstract(model: Any) -> bool:
    if "pyomo.core" not in sys.modules:
        return False
    from pyomo.environ import AbstractModel

    return isinstance(model, AbstractModel) and not model.is_constructed()


def _find_models(objects: Mapping[str, Any], abstract: bool) -> list[str]:
    """The first name of each model. Without .dat files, an AbstractModel is skipped if it has instances."""
    first_names: dict[int, str] = {}
    for key, value in objects.items():
        if is_model_object(value) and not _is_child_block(value):
            first_names.setdefault(id(value), key)
    keys = [key for key in first_names.values() if is_abstract(objects[key]) == abstract]
    if not keys and not abstract:
        keys = list(first_names.values())
    return [key for key in keys if not _is_submodel(objects[key])] or keys


def _is_submodel(model: Any) -> bool:
    """A model without an objective is there for others to be built from."""
    if "pyomo.core" not in sys.modules:
        return False
    from pyomo.environ import Block, Objective

    return isinstance(model, Block) and not list(model.component_objects(Objective))


def _instantiate_model(model: Any, data_file: Path | None) -> Any:
    from pyomo.environ import Set

    instance = model.create_instance(None if data_file is None else _load_data_file(model, data_file))
    empty = [each.name for each in instance.component_objects(Set) if not len(each)]
    if empty and data_file is None:
        raise InputError(f"This AbstractModel has no data for its set {empty[0]}. Name its .dat files too.")
    if empty and data_file is not None and not instance.nvariables():
        raise InputError(f"{data_file.name} has no data for the set {empty[0]}, so the model is empty.")
    return instance


def _load_data_file(model: Any, path: Path) -> Any:
    from pyomo.environ import DataPortal

    from formulations.datasets.encoding import detect_encoding

    portal = DataPortal(model=model)
    with TemporaryDirectory() as temp_directory:  # Pyomo reads only the locale's encoding, and no BOM
        copy = Path(temp_directory, "data.dat")
        try:
            copy.write_text(path.read_text(detect_encoding(path.read_bytes(), path.stat().st_size + 1)))
            portal.load(filename=str(copy))
        except Exception as error:
            raise InputError(f"{path.name}: {' '.join(str(error).split())}") from error
    return portal

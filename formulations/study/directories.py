"""Model and data files on the disk: their labels, and how they pair up into instances."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from formulations.errors import InputError, wrap_read_errors
from formulations.frontends.files import is_model_file, strip_model_suffix
from formulations.study.instances import Instance, InstanceFiles


def is_data_file(path: Path) -> bool:
    return path.suffix.lower() == ".dat"


def list_files(directory: Path, predicate: Callable[[Path], bool]) -> list[Path]:
    """Hidden files are skipped: macOS writes a `._` file beside each file on other file systems."""
    with wrap_read_errors(directory):
        paths = [path for path in directory.iterdir() if predicate(path) and not path.name.startswith(".")]
    return sorted(path for path in paths if not path.is_dir())


def label_paths(
    paths: Iterable[Path], get_name: Callable[[Path], str] = lambda path: path.name
) -> dict[str, Path]:
    """Label each path with `get_name(path)` or, where two collide, with its shortest unique suffix."""
    paths = list(dict.fromkeys(path.absolute() for path in paths))
    names, depth = {path: get_name(path.resolve() if path.name == ".." else path) for path in paths}, 0
    while len(counts := Counter(names.values())) < len(paths):
        depth += 1
        names |= {path: "/".join(path.parts[-depth:]) for path, name in names.items() if counts[name] > 1}
    return {name: path for path, name in names.items()}


def pair_instances(directories: Mapping[str, Path]) -> list[Instance]:
    """One instance for each file name, with its model from every directory that has one."""
    paths: dict[str, dict[str, Path]] = {}
    for formulation, directory in directories.items():
        if not (models := list_files(directory, is_model_file)):
            raise InputError(f"The directory {formulation} holds no .mps or .lp file.")
        for label, path in label_paths(models, strip_model_suffix).items():
            paths.setdefault(label, {})[formulation] = path
    if len(directories) > 1 and all(len(found) == 1 for found in paths.values()):
        raise InputError(
            f"The directories {', '.join(directories)} share no file name. Directories side by side are "
            "formulations, whose instances pair up by name. Different problems belong in one directory."
        )
    return [Instance(label, data=InstanceFiles(found)) for label, found in sorted(paths.items())]


def describe_missing_files(instances: Sequence[Instance], directories: Iterable[str]) -> list[str]:
    """A note for each directory that lacks some of the instances."""
    notes = []
    for name in directories:
        if labels := [each.label for each in instances if name not in each.data.paths]:
            more = f" and {len(labels) - 5} more" if len(labels) > 5 else ""
            notes.append(f"{name} has no file for {', '.join(labels[:5])}{more}.")
    return notes

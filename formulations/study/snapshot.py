"""The user's modules as they stood when a study began."""

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from pathlib import Path
from types import ModuleType


class ModuleSnapshot(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    """Imports modules from their stored text, under their own paths, whatever is on the disk by now."""

    def __init__(self, directory: Path, files: dict[str, bytes]) -> None:
        self._directory = directory
        self._files = {str(directory / name): code for name, code in files.items()}
        self.modules: dict[str, ModuleType | None] = {}
        """What was imported through this snapshot, cached between uses of `install_finder`."""

    @contextmanager
    def install_finder(self) -> Iterator[None]:
        """Restores the import state on exit, since two model files may each have a module of one name."""
        path = sys.path[:]
        sys.meta_path.insert(0, self)
        sys.path[:0] = [str(self._directory)] if self._files else []
        sys.modules.update({name: module for name, module in self.modules.items() if module})
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            sys.path[:] = path
            self.modules = {name: sys.modules.pop(name, None) for name in self.modules}

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if filename := self.get_filename(fullname):
            spec = spec_from_loader(fullname, self, is_package=filename.endswith("__init__.py"))
        elif any(Path(name).is_relative_to(self._get_module_path(fullname)) for name in self._files):
            if self._get_module_path(fullname).is_dir():
                return None  # without an __init__.py, an installed package takes precedence
            spec = ModuleSpec(fullname, None, is_package=True)
        else:
            return None
        self.modules[fullname] = None
        return spec

    def get_filename(self, fullname: str) -> str:
        path = self._get_module_path(fullname)
        return next((name for name in (str(path / "__init__.py"), f"{path}.py") if name in self._files), "")

    def get_data(self, path: str) -> bytes:
        return self._files[path] if path in self._files else Path(path).read_bytes()

    def _get_module_path(self, fullname: str) -> Path:
        return self._directory.joinpath(*fullname.split("."))


def collect_local_modules(*paths: Path) -> dict[str, bytes]:
    """Files of one directory, and every module or package beside them that they import, directly or not."""
    pending = list(paths)
    files: dict[str, bytes] = {}
    while pending:
        current, directory = pending.pop(), paths[0].parent
        name = current.relative_to(directory).as_posix()
        if name not in files:
            files[name] = current.read_bytes()
            for imported in set(_list_imports(files[name])) - {"formulations"}:
                pending += [*directory.glob(f"{imported}.py"), *(directory / imported).rglob("*.py")]
    return dict(sorted(files.items()))


def _list_imports(code: bytes) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # running the file reports it, with the line
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names = [node.module] if node.module else [alias.name for alias in node.names]
                yield from (name.partition(".")[0] for name in names if name != "*")

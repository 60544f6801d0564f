"""The sources of models, and the timed conversion from a factory to a CompiledModel."""

import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from importlib import import_module
from os import PathLike
from time import perf_counter
from typing import Any, NamedTuple, Protocol

from formulations.core.model import CompiledModel
from formulations.errors import ModelError
from formulations.frontends.unsupported import describe_conversion

# Each frontend's module, by the module that defines its models. It is imported only after that one has been.
FRONTENDS = {
    "os": "formulations.frontends.files",
    "pyomo.core": "formulations.frontends.pyomo.compiler",
    "pulp.pulp": "formulations.frontends.pulp",
    "linopy.model": "formulations.frontends.linopy",
    "cvxpy.problems": "formulations.frontends.cvxpy",
}
MODEL_KINDS = "a Pyomo, PuLP, linopy or CVXPY model"


class Frontend(Protocol):
    """A module that compiles one kind of model. The CompiledModel loads a solution back.

    If its library's objects do not survive pickling, it also has `REDUCERS`: by type, a function that
    returns what `__reduce__` would.
    """

    def accepts(self, model: Any) -> bool:
        """Whether `model` is of this kind, even if `compile_model` would refuse its content."""

    def load_compiler(self) -> Callable[[Any], CompiledModel]:
        """Complete the imports, so that they are not timed, and return the function that compiles."""


class BuildResult(NamedTuple):
    """A model, with the seconds taken by its factory and by the conversion to arrays."""

    model: CompiledModel
    build_s: float
    compile_s: float


def list_frontends() -> list[Frontend]:
    return [import_module(module) for library, module in FRONTENDS.items() if library in sys.modules]


def find_frontend(model: Any) -> Frontend | None:
    return next((frontend for frontend in list_frontends() if frontend.accepts(model)), None)


def collect_reducers() -> dict[type, Callable[[Any], Any]]:
    return {kind: it for each in list_frontends() for kind, it in getattr(each, "REDUCERS", {}).items()}


def is_model_object(value: Any) -> bool:
    """Whether `value` is a model of a modelling library, as opposed to the path of one."""
    return not isinstance(value, str | PathLike) and find_frontend(value) is not None


def build_model(factory: Callable[[Any], Any], data: Any) -> BuildResult:
    """Call `factory` on a copy of `data`, and compile the result. The times include no library's imports."""
    frontends = list_frontends()
    data_copy = data
    with suppress(Exception):  # an open file, for example, cannot be copied
        data_copy = deepcopy(data)
    was_collecting = gc.isenabled()
    gc.disable()  # a model is millions of objects, which each collection would traverse
    try:
        start = perf_counter()
        model = factory(data_copy)
        build_s = perf_counter() - start
        if (frontend := find_frontend(model)) is None:
            raise ModelError(
                describe_conversion(model)
                or f"A formulation must return {MODEL_KINDS}, or the path of an MPS or LP file, "
                f"not {type(model).__name__}."
            )
        if frontend not in frontends:  # the factory imported its library while it was timed
            return build_model(factory, data)
        compile_model = frontend.load_compiler()
        start = perf_counter()
        return BuildResult(compile_model(model), build_s, perf_counter() - start)
    finally:
        if was_collecting:
            gc.enable()

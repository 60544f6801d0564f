"""The keywords of an instance function: their types, values and labels."""

import inspect
import math
import typing
from annotationlib import Format, ForwardRef
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Any

import numpy as np

from formulations.coercion import PARSERS, coerce_value, infer_value
from formulations.errors import make_unknown_name_error
from formulations.redaction import redact_value
from formulations.study.settings import resolve_path


@dataclass(frozen=True)
class InstanceSignature:
    """What an instance function accepts."""

    types: dict[str, Any]
    defaults: dict[str, Any]
    takes_seed: bool
    takes_any: bool

    @classmethod
    def from_function(cls, function: Callable[..., Any]) -> InstanceSignature:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        declared = signature.parameters.values()
        named = [p for p in declared if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) and p.name != "seed"]
        return cls(
            types={p.name: _get_declared_type(p, function) for p in named},
            defaults={p.name: p.default for p in named if p.default is not p.empty},
            takes_seed="seed" in signature.parameters,
            takes_any=any(p.kind is p.VAR_KEYWORD for p in declared),
        )

    def accepts_keyword(self, name: str) -> bool:
        return self.takes_any or name in self.types

    def convert_value(self, name: str, value: Any) -> Any:
        """Give a value the type of its keyword."""
        kind = self.types.get(name)
        if choices := _get_choices(kind):
            if _convert_to_json(value) not in choices and str(value) not in choices:
                raise make_unknown_name_error(name, str(value), choices)
            return choices[str(_convert_to_json(value))]
        if isinstance(kind, type) and issubclass(kind, PurePath) and isinstance(value, str | PurePath):
            return resolve_path(value)
        if value is not None and kind in PARSERS:
            return coerce_value(name, value, kind)
        return (str if kind is str else infer_value)(value) if isinstance(value, str) else value

    def build_arguments(self, given: Mapping[str, Any], seed: int) -> dict[str, Any]:
        """Every keyword of one call."""
        converted = {name: self.convert_value(name, value) for name, value in given.items()}
        return self.defaults | converted | ({"seed": seed} if self.takes_seed else {})

    def build_axis(self, name: str, values: Iterable[Any]) -> dict[Any, Any]:
        """Each distinct value, by label. Values with equal labels, such as lambdas, are numbered."""
        values_by_label: dict[str, list[Any]] = defaultdict(list)
        axis = {}
        for given in values:
            value = self.convert_value(name, given)
            label = format_parameter(name, given if isinstance(value, Path) else value)
            if not any(_are_equal(value, other) for other in values_by_label[str(label)]):
                values_by_label[str(label)].append(value)
                number = len(values_by_label[str(label)])
                axis[label if number == 1 and label not in axis else f"{label} #{number}"] = given
        return axis

    def format_label(self, chosen: Mapping[str, Any]) -> str:
        """Name an instance by what was given, and by its integer defaults, which are usually sizes."""
        values = dict.fromkeys(self.types) | self.defaults | dict(chosen)
        parts = [f"{name}={value}" for name, value in values.items() if name in chosen or type(value) is int]
        return ", ".join(parts) or "default"


def format_parameter(name: str, value: Any) -> Any:
    """A parameter's value as the results record it."""
    return redact_value(name, value) if isinstance(value := _convert_to_json(value), str) else value


def _are_equal(value: Any, other: Any) -> bool:
    with suppress(Exception):  # arrays and tables have no single answer to ==
        return value is other or bool(value == other)
    return False


def _convert_to_json(value: Any) -> Any:
    """The value as JSON can hold it. An object that has no short form is named by its contents."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, str | PurePath | float) or (isinstance(value, tuple) and len(repr(value)) <= 40):
        return str(value)
    if callable(value) and hasattr(value, "__name__"):
        return value.__name__.strip("<>")
    import joblib

    with suppress(Exception):  # hashing pickles the object, which can fail in any way
        return f"{type(value).__name__}-{joblib.hash(value)[:8]}"
    return type(value).__name__


def _get_declared_type(parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
    """The annotation, or the default's type if there is none or it names a TYPE_CHECKING-only import."""
    kind = parameter.annotation
    if isinstance(kind, str):
        namespace = getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})
        with suppress(Exception):  # the text of an annotation may be any expression, or none
            kind = ForwardRef(kind).evaluate(globals=namespace)
    if kind is parameter.empty or isinstance(kind, str | ForwardRef):
        return None if parameter.default is parameter.empty else type(parameter.default)
    if isinstance(kind, UnionType):
        kinds = [member for member in typing.get_args(kind) if member is not NoneType]
        return next((wide for wide in (Path, float) if wide in kinds), kinds[0])
    return kind


def _get_choices(kind: Any) -> dict[str, Any]:
    if typing.get_origin(kind) is typing.Literal:
        return {str(choice): choice for choice in typing.get_args(kind)}
    if isinstance(kind, type) and issubclass(kind, Enum):
        return {str(member.value): member for member in kind} | dict(kind.__members__)
    return {}

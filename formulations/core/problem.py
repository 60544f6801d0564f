"""A problem: an instance generator, and several formulations of its instances."""

import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import CodeType
from typing import Any, overload
from weakref import WeakKeyDictionary

from formulations.errors import InputError


@dataclass(frozen=True, eq=False)
class Problem:
    """A family of instances, with the formulations that should all reach the same optimum on each.

    instance: makes one instance, any object. Its keywords are the problem's parameters; one named `seed`
        receives the study's seeds.
    check: `check(data, model)` verifies a solution against the raw data. The model's variables, and the duals
        in `model.dual`, hold the solution. It returns the recomputed objective, or None to skip that
        comparison, and raises to reject the solution.
    validate: takes the keywords of `instance`, before anything runs, and raises ValueError to refuse them.
    """

    name: str
    instance: Callable[..., Any]
    check: Callable[[Any, Any], float | None] | None = None
    validate: Callable[..., None] | None = None
    formulations: dict[str, Callable[[Any], Any]] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise InputError(f"A problem's name must be a non-empty string, not {self.name!r}.")
        if not callable(self.instance):
            raise InputError(
                f'The instance of problem "{self.name}" must be a function that returns the data.'
            )

    def bind_check(self, data: Any) -> Callable[[Any], float | None] | None:
        """Return `check` with `data` bound to it, or None if the problem has no check."""
        return None if self.check is None else partial(self.check, data)

    @overload
    def formulation[Factory: Callable[..., Any]](
        self, factory: Factory, *, name: str | None = None
    ) -> Factory: ...
    @overload
    def formulation[Factory: Callable[..., Any]](self, *, name: str) -> Callable[[Factory], Factory]: ...
    def formulation(self, factory: Any = None, *, name: str | None = None) -> Any:
        """Register a function from an instance to a model, as `<problem>-<name>`.

        The name is the function's unless given. A notebook cell that runs again replaces what it registered,
        but one file or loop cannot use a name twice.
        """
        if factory is None:
            return partial(self.formulation, name=name)
        if not callable(factory):
            raise InputError(
                f"A formulation is a function that returns a model, not {type(factory).__name__}."
            )
        function = factory.func if isinstance(factory, partial) else factory
        if name is None:
            name = getattr(function, "__name__", type(function).__name__).replace("_", "-")
        full_name, origins, origin = f"{self.name}-{name}", _ORIGINS.setdefault(self, {}), _get_running_code()
        previous = self.formulations.get(full_name)
        if previous and previous is not factory and origins.get(full_name) is origin:
            raise InputError(
                f'Two formulations are named "{full_name}". Give each its own: '
                'formulation(function, name="...").'
            )
        self.formulations[full_name], origins[full_name] = factory, origin
        return factory


# Which run of a file or notebook cell registered each formulation.
_ORIGINS: WeakKeyDictionary[Problem, dict[str, CodeType | None]] = WeakKeyDictionary()


def _get_running_code() -> CodeType | None:
    """The file or notebook cell that is running. A cell is compiled anew each time that it runs."""
    codes = (frame.f_code for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return next((code for code in codes if code.co_name == "<module>"), None)

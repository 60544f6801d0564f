"""The backends, by name."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points

from formulations.errors import make_unknown_name_error
from formulations.solvers.highs import METHODS
from formulations.solvers.protocol import Option, Settings, Solver

ENTRY_POINT_GROUP = "formulations.solvers"
# Each class is imported on first use, as a plug-in's is.
BUILT_IN_BACKENDS = {
    "auto": "formulations.rewrites.auto.solver:Auto",
    **dict.fromkeys(METHODS, "formulations.solvers.highs:Highs"),
    "clarabel": "formulations.solvers.clarabel:Clarabel",
    "cp-sat": "formulations.solvers.cp_sat:CpSat",
    "dense": "formulations.solvers.dense:Dense",
}
# Listed by name because we test them. Any other solver that Pyomo knows goes through the same bridge.
BRIDGED_SOLVERS = ("glpk", "cbc", "scip", "gurobi", "cplex")


def normalize_backend_name(name: str) -> str:
    """Convert `name` to lower case, unless a plug-in declares it as typed."""
    return name if name.islower() or name in _list_backends() else name.lower()


def create_backend(name: str, label: str, options: Mapping[str, Option]) -> Solver:
    """Create the backend `name` with `options`. Reports show it as `label`."""
    # Listing the plug-ins reads the metadata of every installed package.
    backends = _list_backends(with_plugins=name not in BUILT_IN_BACKENDS)
    if name in backends:
        return backends[name].load()(label, METHODS.get(name, {}) | dict(options))

    import pyomo.environ as pyo

    from formulations.solvers.bridge import PyomoBridge

    pyomo_names = [solver for solver in pyo.SolverFactory if not solver.startswith("_")]
    if name not in pyomo_names:
        raise make_unknown_name_error("solver", name, [*backends, *BRIDGED_SOLVERS, *pyomo_names])
    return PyomoBridge(name, label, options)


def check_availability() -> dict[str, str]:
    """For each listed solver, "ready" and its version, or the reason why it cannot run here."""
    states = {}
    for name in [*_list_backends(), *BRIDGED_SOLVERS]:
        try:
            description = create_backend(name, name, {}).describe(Settings())
            states[name] = f"ready, {description.get('version', 'no version')}"
        except Exception as error:  # a broken plug-in must not hide the others
            states[name] = str(error)
    return states


def _list_backends(with_plugins: bool = True) -> dict[str, EntryPoint]:
    built_in = {name: EntryPoint(name, path, ENTRY_POINT_GROUP) for name, path in BUILT_IN_BACKENDS.items()}
    plugins = entry_points(group=ENTRY_POINT_GROUP) if with_plugins else ()
    return built_in | {plugin.name: plugin for plugin in plugins if plugin.name not in built_in}

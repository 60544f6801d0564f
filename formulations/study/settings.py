"""The settings of a study. Flags, keywords and study files all arrive here."""

import shlex
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from formulations.coercion import coerce_value
from formulations.errors import InputError, make_unknown_name_error, wrap_read_errors
from formulations.results.metadata import RunConfig
from formulations.study.instances import DataOverride
from formulations.study.table import TableSettings


@dataclass(frozen=True)
class Study:
    """Checked settings. Nothing that they name has been opened yet."""

    targets: Sequence[Any] = ()
    solvers: Sequence[Any] = ("highs",)
    params: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    seeds: Sequence[int] = (0,)
    script_args: Sequence[str] = ()
    data: Callable[[], DataOverride] | None = None
    """Reads the user's data, to replace the generated instances."""
    scheduler: Any = None
    out: Path | None = None
    config: RunConfig = field(default_factory=RunConfig)


class StudyFileString(str):
    """Text from a study file. If it turns out to be a path, it is relative to that file's directory."""

    directory = Path()


def resolve_path(value: Any) -> Path:
    return (value.directory if isinstance(value, StudyFileString) else Path()) / Path(value).expanduser()


# Each number's type, least value and largest value. The upper limits are far above real use.
NUMERIC_SETTINGS: dict[str, tuple[type, float, float]] = {
    "repeats": (int, 1, 100_000),
    "threads": (int, 1, 1024),
    "seeds": (int, 0, 2**63 - 1),
    "time_limit": (float, 1e-6, 1e7),
    "memory_limit": (float, 1, 1e9),
    "tolerance": (float, 1e-15, 0.1),
    "mip_gap": (float, 0, 1),
}
BOOLEAN_SETTINGS = ("race", "shuffle", "logs", "drop_missing", "intercept")
CONFIG_SETTINGS = [setting.name for setting in fields(RunConfig)]
TABLE_SETTINGS = [setting.name for setting in fields(TableSettings)]
SETTINGS = [each.name for each in fields(Study) if each.name != "config"] + CONFIG_SETTINGS + TABLE_SETTINGS
# The flags' own spellings.
ALIASES = {"solver": "solvers", "param": "params", "seed": "seeds"}


def make_study(targets: Sequence[Any], settings: Mapping[str, Any]) -> Study:
    """Check the settings. A study file among the targets supplies those that are not given."""
    files = [target for target in targets if _is_study_file(target)]
    if len(files) > 1:
        raise InputError(f"Give one study file at a time, not {len(files)}.")
    stored = _read_study_file(Path(files[0])) if files else {}
    if stored == {"params": {}}:
        raise InputError(f'{files[0]} holds no settings. Name what to run, such as: targets = ["models.py"]')
    others = [target for target in targets if not _is_study_file(target)]
    given = _validate_settings({"targets": others or None, **settings})
    merged = stored | given | {"params": stored.get("params", {}) | given.get("params", {})}
    config = RunConfig(**{name: merged.pop(name) for name in CONFIG_SETTINGS if name in merged})
    table = TableSettings(**{name: merged.pop(name) for name in TABLE_SETTINGS if name in merged})
    return Study(config=config, data=None if table == TableSettings() else table.read_data, **merged)


def _is_study_file(target: Any) -> bool:
    return isinstance(target, str | Path) and str(target).lower().endswith(".toml")


def _read_study_file(path: Path) -> dict[str, Any]:
    def attach_directory(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: attach_directory(item) for key, item in value.items()}
        if isinstance(value, list):
            return [attach_directory(item) for item in value]
        if isinstance(value, str):
            value = StudyFileString(value)
            value.directory = path.parent
        return value

    with wrap_read_errors(path):
        content = path.read_bytes()
    try:
        return _validate_settings(attach_directory(tomllib.loads(content.decode("utf-8-sig"))))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8, as TOML must be. Save it with that encoding.") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _validate_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    checked: dict[str, Any] = {}
    params: dict[str, Any] = {}
    for key, value in settings.items():
        name = key.lower().replace("-", "_")
        name = ALIASES.get(name, name)
        if name not in (*SETTINGS, "m", "n", "no_intercept"):
            raise make_unknown_name_error("setting", key, [*SETTINGS, "m", "n"])
        if value is None:
            continue
        if name in ("m", "n", "params"):
            if name == "params" and not isinstance(value, Mapping):
                raise InputError(f"{key} must map each parameter to its values, not be {value!r}.")
            for param, values in (value if name == "params" else {name: value}).items():
                params[param] = [*params.get(param, []), *_convert_to_list(param, values)]
        elif name == "no_intercept":
            checked["intercept"] = not _validate_value("intercept", value)
        else:
            checked[name] = _validate_value(name, value)
    if "seed" in params:
        checked["seeds"] = _validate_value("seeds", params.pop("seed"))
    return checked | {"params": params}


def _validate_value(name: str, value: Any) -> Any:
    if name == "seeds":
        seeds = (coerce_value(name, seed, *NUMERIC_SETTINGS[name]) for seed in _convert_to_list(name, value))
        return list(dict.fromkeys(seeds))
    if name in NUMERIC_SETTINGS:
        return coerce_value(name.replace("_", " "), value, *NUMERIC_SETTINGS[name])
    if name == "script_args":
        return _split_arguments(value)
    if name in ("targets", "solvers", "features"):
        return _convert_to_list(name, value)
    if name in BOOLEAN_SETTINGS and not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    if name in ("out", "target") and not isinstance(value, str | Path):
        raise InputError(f"{name} must be text, not {value!r}.")
    return resolve_path(value) if name in ("out", "data") and isinstance(value, str | Path) else value


def _split_arguments(value: Any) -> list[str]:
    """Split a string as a POSIX shell does. A list already has one argument in each item."""
    if not isinstance(value, str):
        return list(map(str, value if isinstance(value, list | tuple) else [value]))
    try:
        return shlex.split(value)
    except ValueError as error:
        raise InputError(f"--script-args cannot be split into arguments: {error}.") from error


def _convert_to_list(name: str, value: Any) -> list[Any]:
    is_sequence = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    items = list(value) if is_sequence else [value]
    if not items:
        raise InputError(f"{name} lists no values.")
    return items

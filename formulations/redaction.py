"""Redaction of secrets and absolute paths from reports, which users share."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import quote, quote_plus, unquote

REDACTED = "***"
# Covers the credentials of Gurobi's compute servers, cloud and web licences, and the usual words.
SECRET_KEY_PATTERN = (
    r"pass(?:word|wd|phrase)|pwd|secret(?!ar)|token(?!s|_?(?:count|limit|budget))|credential|user[_-]?name"
    r"|(?:api|access|licen[cs]e)[_-]?(?:key|id)"
)
_KEY = rf"(?:{SECRET_KEY_PATTERN})[\w.-]*"
_SECRET_OPTION = re.compile(
    rf"({_KEY}\s*=\s*|--[\w-]*{_KEY}\s+)(.+?)(?=,\s*[\w./-]+\s*=|$)", re.IGNORECASE | re.DOTALL
)
# In a message or a log: password=x, 'password': 'x', and Gurobi's "Set parameter LicenseID to value x".
_SECRET_IN_TEXT = re.compile(
    rf"""({_KEY}(?:=| to value |['"]: ))('[^'\n]*'|"[^"\n]*"|[^\s,;&'")]+)""", re.IGNORECASE
)
# user:password, where the password may hold an unescaped @ or /, or else a token alone.
_URL_CREDENTIALS = re.compile(r"(?<=://)(?:[^\s/:]*:((?:(?!://)\S)*)|([^\s/]+))(?=@)")
_PATH_ROOT = r"(?:/|[A-Za-z]:[\\/]|\\\\)"
# In a sentence, only quotes show where a path with spaces ends.
_PATH_IN_TEXT = re.compile(
    rf"""(?<=['"]){_PATH_ROOT}[^'"\n]+(?=['"])|(?<![\w.:/\\)\]*]){_PATH_ROOT}(?:[^\s'"/\\,;:()]+[/\\]+)+[^\s'",;:()]*"""
)
_PATH_IN_ARGUMENT = re.compile(rf"(?:^|(?<=[=,])){_PATH_ROOT}[^,]+")
# A shorter secret is indistinguishable from the other words and numbers of a log.
MIN_SECRET_LENGTH = 4
# Every secret that this process has been given. Any later message may quote one, whichever code raises it.
_registered_secrets: set[str] = set()


def is_secret(key: str) -> bool:
    return re.search(SECRET_KEY_PATTERN, key, re.IGNORECASE) is not None


def find_secrets(key: str, value: Any) -> Iterator[str]:
    """Yield `value` if `key` names a secret, and the secrets within its items, fields, URLs and options."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from find_secrets(key if is_secret(key) else name if isinstance(name, str) else "", item)
    elif is_dataclass(value) and not isinstance(value, type):
        yield from find_secrets(key, {each.name: getattr(value, each.name, None) for each in fields(value)})
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from find_secrets(key, item)
    elif value is not None and not isinstance(value, bool) and is_secret(key):
        yield value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if isinstance(value, str):
        yield from (password or token for password, token in _URL_CREDENTIALS.findall(value))
        for _, secret in _SECRET_OPTION.findall(value):  # in a connection string, other fields follow it
            yield from (secret.strip(), re.split(r"[\s,;&]", secret)[0].strip("'\""))


def register_secrets(*secrets: str) -> None:
    """Have `redact_secrets` replace these from now on, also as repr() and URLs escape them."""
    for secret in secrets:
        if len(secret) >= MIN_SECRET_LENGTH:
            escaped = (escape(secret, safe="", errors="replace") for escape in (quote, quote_plus))
            _registered_secrets.update([secret, repr(secret)[1:-1], unquote(secret), *escaped])


def redact_secrets(text: str) -> str:
    """Replace the registered secrets, and any other that a key or a URL identifies, in a message or a log."""
    for secret in sorted(_registered_secrets, key=len, reverse=True):  # one may contain another
        text = text.replace(secret, REDACTED)
    return _SECRET_IN_TEXT.sub(rf"\1{REDACTED}", _URL_CREDENTIALS.sub(REDACTED, text))


def redact_argument(argument: str) -> str:
    """Redact secrets and absolute paths in a command argument, a solver name or a value."""
    argument = _SECRET_OPTION.sub(rf"\1{REDACTED}", _URL_CREDENTIALS.sub(REDACTED, argument))
    return _PATH_IN_ARGUMENT.sub(_shorten_path, argument)


def is_secret_value(key: str, value: Any) -> bool:
    """Whether `value` is redacted as a whole. Other text keeps the parts that are not secret."""
    return is_secret(key) if isinstance(value, str) else bool(list(find_secrets(key, value)))


def redact_value(key: str, value: Any) -> Any:
    """The value of an option or a parameter, as it may be recorded."""
    if is_secret_value(key, value):
        return REDACTED
    return redact_argument(value) if isinstance(value, str) else value


def redact_text(text: str) -> str:
    """Redact secrets and absolute paths in a message or a log."""
    text = redact_secrets(text)
    for directory in (Path.cwd(), Path.home()):  # these may hold spaces, where the pattern would stop
        if " " in str(directory):
            text = text.replace(str(directory), str(directory).replace(" ", "_"))
    return _PATH_IN_TEXT.sub(_shorten_path, text)


def _shorten_path(match: re.Match[str]) -> str:
    """Make the path relative to the working directory if it is inside, or else keep only its name."""
    if (path := Path(match[0])).is_relative_to(
        working_directory := Path.cwd()
    ) and working_directory.parent != working_directory:
        return str(path.relative_to(working_directory))
    return (PurePosixPath if match[0].startswith("/") else PureWindowsPath)(match[0]).name

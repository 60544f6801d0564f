"""The one writer of output files: a crash or a full disk leaves the previous content."""

import errno
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

TEMPORARY_SUFFIX = ".partial"


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe, a device or a descriptor such as /dev/stdout: never read or replace it."""
    in_device_directory = path.parent.resolve() in (Path("/dev"), Path("/dev/fd").resolve())
    return path.exists() and not path.is_dir() and (in_device_directory or not path.is_file())


def write_file_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Replace the file at `path`, or the target of a symlink there, with `content` or its chunks.

    An existing file keeps its mode and, where permitted, its owner. A new one gets the umask's mode.
    The parent directory must exist. Raises OSError.
    """
    chunks = [content] if isinstance(content, bytes) else content
    if is_stream(path):
        with path.open("ab") as file:
            file.writelines(chunks)
        return
    target = Path(os.path.realpath(path, strict=os.path.ALLOW_MISSING))
    previous = target.stat() if target.exists() else None
    if previous and not os.access(target, os.W_OK):  # a rename would ignore the write protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    mode = stat.S_IMODE(previous.st_mode) if previous else 0o666
    temporary = target.parent / f".{uuid4().hex}{TEMPORARY_SUFFIX}"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        if previous:
            with suppress(PermissionError, AttributeError):  # Windows has no chown
                os.chown(temporary, -1, previous.st_gid)
                os.chown(temporary, previous.st_uid, -1)
            temporary.chmod(mode)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)

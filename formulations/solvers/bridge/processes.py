"""Ties the lifetime of a solver's executable to that of this process."""

import shutil
import subprocess
from functools import cache

# util-linux's setpriv sets Linux's parent-death signal, and then replaces itself with the command.
SETPRIV = ("setpriv", "--pdeathsig", "KILL")


@cache
def get_command_prefix() -> tuple[str, ...]:
    """The arguments that make the kernel kill a command when its parent dies. Empty if unsupported."""
    is_supported = shutil.which(SETPRIV[0]) and not (
        subprocess.run([*SETPRIV, "true"], capture_output=True).returncode  # BusyBox's lacks the option
    )
    return SETPRIV if is_supported else ()

"""The main loop of a child process: make one object, then call its methods on request."""

import ctypes
import faulthandler
import gc
import os
import pickle
import sys
from contextlib import suppress
from importlib import import_module

import cloudpickle

from formulations.errors import FormulationsError
from formulations.tracebacks import format_user_error


def main(module: str, name: str, *preloads: str) -> None:
    # The pipes move to descriptors of their own, so that whatever a solver prints goes to the log.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with suppress(ImportError, AttributeError, OSError):
        import fcntl

        fcntl.fcntl(requests, fcntl.F_SETPIPE_SZ, 2**20)  # models cross Linux's usual 64 kB slowly
    faulthandler.enable()
    gc.disable()  # collections would only walk the libraries as they load
    server = getattr(import_module(module), name)()
    for each in preloads:
        import_module(each)
    gc.freeze()
    gc.enable()
    with suppress(EOFError):
        while True:
            reply = _handle_request(server, *pickle.load(requests))
            with suppress(AttributeError, OSError, TypeError):
                ctypes.CDLL(None).fflush(None)  # a solver's C library buffers its log
            cloudpickle.dump(reply, replies, protocol=5)
            replies.flush()
            del reply


def _handle_request(server: object, request: bytes, arrays: list[bytearray]) -> object:
    try:
        method, args, kwargs = pickle.loads(request, buffers=arrays)
        return method(server, *args, **kwargs)
    except MemoryError:
        return MemoryError()
    except BaseException as error:
        # Only this package's error types cross the pipe: the parent may be unable to import any other.
        own_types = (base for base in type(error).__mro__ if base.__module__ == FormulationsError.__module__)
        return next(own_types, FormulationsError)(format_user_error(error))


if __name__ == "__main__":
    main(*sys.argv[1:])

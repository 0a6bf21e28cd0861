"""Lets a forked child exit. Shutting a driver down waits for threads that only the parent has."""

import ctypes


def never_shut_down(backend: object) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(backend))
    # Mesa's exit handler also waits for those threads. Handlers run last first, after Python has
    # finished, so registering `_exit` ends the process before Mesa's can run.
    libc = ctypes.CDLL(None)
    if hasattr(libc, "on_exit"):  # Only glibc has it.
        libc.on_exit(libc._exit, None)

"""Makes Ctrl-C wait for work that must not be left half done."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress


def run_to_its_end(work: Callable[[], object]) -> None:
    """Once the work has begun, whatever a signal's handler raises is raised only after it ends.

    Python runs those handlers in the main thread alone, so the work is given to another.
    """
    outcome: Future[object] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    try:
        threading.Thread(target=contextvars.copy_context().run, args=[run]).start()
        outcome.result()
    finally:
        while not (outcome.cancel() or outcome.done()):
            with suppress(BaseException):  # The first signal's exception is already on its way.
                wait([outcome])

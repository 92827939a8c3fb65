"""Keeps a Ctrl-C from being lost."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_RETRY_SECONDS = 0.01


@contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """Raise again a KeyboardInterrupt that lands in a finaliser or a callback from C, where Python would drop it.

    That is where one usually lands while LLVM compiles: its callback is the first Python code to run afterwards.
    """
    previous, retries = sys.unraisablehook, []

    def hook(dropped: Any) -> None:
        if issubclass(dropped.exc_type, KeyboardInterrupt):
            retries.append(threading.Timer(_RETRY_SECONDS, _thread.interrupt_main))
            retries[-1].start()
        else:
            previous(dropped)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = previous
        for retry in retries:
            retry.cancel()
        if retries:
            raise KeyboardInterrupt

"""The `ifma` command."""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from typing import NoReturn

import ifma
from ifma.cli.arguments import parse
from ifma.cli.printing import TextPrinter, print_json
from ifma.errors import MissingExtraError

_FAILED, _BAD_INPUT, _CANCELLED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    command, values, options = parse(sys.argv[1:] if arguments is None else arguments)
    as_json = options.pop("json")
    show: Callable[[dict], None] = print_json if as_json else TextPrinter()
    show({"event": "progress", "fraction": 0, "message": "Starting"})
    try:
        result = getattr(ifma, command)(*values, **options, on_event=show)
    except ifma.IfmaError as error:
        missing = {"extra": error.extra} if isinstance(error, MissingExtraError) else {}
        show({"event": "error", "message": str(error), **missing})
        if as_json:
            print(f"error: {error}", file=sys.stderr)
        return _BAD_INPUT if isinstance(error, ifma.InputError) else _FAILED
    except Exception as error:
        show({"event": "error", "message": f"{command} failed unexpectedly ({error!r}). Try 'ifma doctor'."})
        traceback.print_exc()
        return _FAILED
    if problems := result.get("problems"):
        show({"event": "error", "message": " ".join(problems)})
    show({"event": "result", **result})
    return _FAILED if problems else 0


def run() -> NoReturn:
    """Run as a process of its own."""
    # Tiles run one to a core; the libraries' own pools would only fight them.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Idle threads that spin for long starve each other when the machine is busy.
    os.environ.setdefault("GOMP_SPINCOUNT", "20000")
    # Huge pages for tensors save page faults on Linux.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Importing torch makes many objects that live on, so collecting then is wasted.
    gc.set_threshold(200_000)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: threading.Thread(target=_cancel).start())
    if os.environ.get("IFMA_WATCH_STDIN"):
        # On Windows, a read that waits on the standard handle blocks the loading of NumPy's libraries.
        pipe = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        threading.Thread(target=_cancel_when_closed, args=(pipe,), daemon=True).start()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = main()
        sys.stdout.flush()
    except BrokenPipeError:
        _cancel()
    # Every file is closed by now, so torch need not be unloaded.
    os._exit(status)


def _cancel_when_closed(pipe: int) -> None:
    while os.read(pipe, 1024):
        pass
    _cancel()


def _cancel() -> NoReturn:
    try:
        if outputs := sys.modules.get("ifma.io.outputs"):
            outputs.discard_unfinished()
        if sys.stderr.isatty():
            os.write(sys.stderr.fileno(), b"\x1b[?25h\n")  # The progress bar hides the cursor.
    finally:
        os._exit(_CANCELLED)

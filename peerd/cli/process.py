"""Prepares the command's process: its standard streams and its signals."""

import io
import os
import signal
import sys
from contextlib import suppress
from typing import Any

from peerd.files import write_error


def open_closed_streams() -> None:
    """Opens the null device in place of each closed standard stream.

    Otherwise the next file to be opened would take its descriptor, and receive whatever is written to the stream.
    """
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            _open_null_as(descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", errors="replace", closefd=False))


def _open_null_as(descriptor: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    if null != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)


class _StandardOutput(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError as error:
            # Python flushes again at exit, which must not fail a second time.
            _open_null_as(self.fileno())
            raise write_error("standard output", error) from None


class _StandardError(io.FileIO):
    def write(self, data: Any) -> int:
        with suppress(OSError):
            # None if the stream is non-blocking and full.
            return super().write(data) or len(data)
        return len(data)


def handle_failed_writes() -> None:
    """A failed write to standard output names it, as Python's own error does not. One to standard error is dropped."""
    for name, raw in ("stdout", _StandardOutput), ("stderr", _StandardError):
        old = getattr(sys, name)
        buffer = io.BufferedWriter(raw(old.fileno(), "w", closefd=False))
        setattr(sys, name, io.TextIOWrapper(buffer, old.encoding, old.errors, line_buffering=True))


def stop_on_signals() -> None:
    """SIGTERM and SIGHUP act as Ctrl-C does, so temporary files are removed. Under `nohup`, SIGHUP stays ignored."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _on_hangup)


def _on_hangup(*_: object) -> None:
    # A closing terminal and its shell each send one, and the second must not interrupt the clean-up.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise KeyboardInterrupt

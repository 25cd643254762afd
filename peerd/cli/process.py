"""Prepares the command's process: its standard streams and its signals."""

import io
import os
import signal
import sys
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


def name_output_in_errors() -> None:
    """Python's own error for a failed `> file` does not say what was being written."""
    old = sys.stdout
    buffer = io.BufferedWriter(_StandardOutput(old.fileno(), "w", closefd=False))
    sys.stdout = io.TextIOWrapper(buffer, old.encoding, old.errors, line_buffering=True)


def stop_on_signals() -> None:
    """SIGTERM and SIGHUP act as Ctrl-C does, so temporary files are removed. Under `nohup`, SIGHUP stays ignored."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _on_hangup)


def _on_hangup(*_: object) -> None:
    # A closing terminal and its shell each send one, and the second must not interrupt the clean-up.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise KeyboardInterrupt

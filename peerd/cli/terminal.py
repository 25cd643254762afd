"""The commands' reporter: messages go to standard error, and so does progress if that is a terminal."""

import sys
import time
import warnings
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

import click

from peerd.api.reporter import Reporter
from peerd.kernels.parallel import using_threads
from peerd.protocols.core.messages import Progress

if TYPE_CHECKING:
    import rich.progress

    from peerd.api.outputs import Outputs
    from peerd.results.result import Result

_CLEAR_LINE = "\r\033[K"
# So that a small job never pays for importing the bar.
_SECONDS_BEFORE_A_BAR = 0.3
_SECONDS_BETWEEN_DRAWS = 0.1


class Terminal(ExitStack):
    """While it is entered, it also prints Python's warnings, which is how a result's own methods warn."""

    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()
        self._next_draw: float | None = None
        self._bar: rich.progress.Progress | None = None
        self._shows_level = False
        is_terminal = sys.stderr.isatty()
        self.reporter = Reporter(
            on_read_progress=self._show_read_progress if is_terminal else None,
            on_read=self._print,
            on_warning=self._warn,
            on_notice=self._print,
            on_level=self._show_level if is_terminal else None,
        )

    def __enter__(self) -> Self:
        self.enter_context(warnings.catch_warnings(action="always", category=UserWarning))
        warnings.showwarning = lambda message, *_, **__: self._warn(str(message))
        self.callback(self._clear_progress)
        return self

    def show(self, result: "Result", outputs: "Outputs") -> None:
        """Prints the result's summary on standard output, unless the result went to files."""
        self._clear_progress()
        if not outputs.files.paths:
            from peerd.cli.summary import show

            with using_threads(result.threads):
                show(result)
        elif result.facts.query.least_group:
            from peerd.results.coverage import floor_sentence

            self._print(floor_sentence(result.facts.query))

    def _print(self, line: object) -> None:
        self._clear_progress()
        click.echo(str(line), err=True)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._print(f"warning: {message}")

    def _show_read_progress(self, source: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        self._next_draw = self._next_draw or now + _SECONDS_BEFORE_A_BAR
        if now < self._next_draw:
            return
        self._next_draw = now + _SECONDS_BETWEEN_DRAWS
        if self._bar is None:
            import rich.progress
            from rich.console import Console
            from rich.markup import escape

            # Its own refreshing needs a thread, which might fail to start.
            self._bar = rich.progress.Progress(console=Console(stderr=True), transient=True, auto_refresh=False)
            self._bar.add_task(f"Reading {escape(source)}", total=total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, refresh=True)

    def _show_level(self, progress: Progress) -> None:
        line = f"Level {progress.level}: {progress.frequent:,} frequent of {progress.candidates:,} candidates"
        self._shows_level = True
        click.echo(_CLEAR_LINE + line, nl=False, err=True)

    def _clear_progress(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        if self._shows_level:
            click.echo(_CLEAR_LINE, nl=False, err=True)
        self._next_draw, self._bar, self._shows_level = None, None, False

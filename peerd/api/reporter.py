"""The callbacks through which a job reports while it runs."""

from collections.abc import Callable
from dataclasses import dataclass

from peerd.protocols.core.messages import Progress
from peerd.readers.summary import ReadSummary
from peerd.results.warning import warn


@dataclass(frozen=True, kw_only=True)
class Reporter:
    """The defaults are Python's: warnings are `UserWarning`s, and all else is silent. See docs/python.md."""

    on_read_progress: Callable[[str, int, int | None], object] | None = None
    """Takes an input's name, the work done and the work in all, if that is known."""
    on_read: Callable[[ReadSummary], object] | None = None
    on_warning: Callable[[str], object] = warn
    on_notice: Callable[[str], object] | None = None
    on_level: Callable[[Progress], None] | None = None

    def read(self, summary: ReadSummary) -> None:
        if self.on_read:
            self.on_read(summary)
        elif skipped := summary.skipped_unasked:
            # Nobody sees the summary, and these rows must not go unnoticed.
            self.on_warning(f"{summary.source}: {skipped}")
        for warning in summary.warnings:
            self.on_warning(f"{summary.source}: {warning}")

    def notice(self, message: str) -> None:
        if self.on_notice:
            self.on_notice(message)

    def progress_only(self) -> "Reporter":
        """For the trial runs of a threshold search, whose other reports the final run repeats."""
        return Reporter(on_warning=lambda _: None, on_level=self.on_level)

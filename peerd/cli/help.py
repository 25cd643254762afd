"""Lays out `--help`: options under headings, and examples."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import click

from peerd.cli.option_groups import Command

OTHER_OPTIONS = "Other options"


class HeadedOption(click.Option):
    def __init__(self, *arguments: Any, heading: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.heading = heading


def options_under(heading: str) -> Callable[..., Callable[[Command], Command]]:
    """A `click.option` whose options are listed under `heading`."""
    return partial(click.option, cls=HeadedOption, heading=heading)


class HeadedCommand(click.Command):
    """Headings appear in the order of their first options. A plain `click.option` goes under `heading`."""

    def __init__(self, *arguments: Any, examples: Sequence[str], heading: str = OTHER_OPTIONS, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.examples = examples
        self.heading = heading

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_help_text(ctx, formatter)
        with formatter.section("Examples"):
            for example in self.examples:
                # Never wrapped, so that it can be pasted.
                formatter.write(f"  {example}\n")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                heading = getattr(option, "heading", self.heading if option in self.params else OTHER_OPTIONS)
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)

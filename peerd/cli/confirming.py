"""Asks before something that cannot be undone."""

import sys

import click

from peerd.errors import InputError

yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")


def confirm(consequence: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise InputError(f"{consequence} Nothing was changed: pass --yes to go ahead.")
    click.confirm(f"{consequence} Go ahead?", abort=True, err=True)

"""Runs the `peerd` command in this process, which is much quicker than starting one."""

from click.testing import CliRunner

from peerd.cli.main import peerd
from peerd.errors import PeerdError


def run(*arguments):
    """(exit status, standard output, standard error)"""
    done = CliRunner().invoke(peerd, list(map(str, arguments)))
    if isinstance(done.exception, PeerdError):
        return done.exception.exit_status, done.stdout, f"{done.stderr}peerd: {done.exception}\n"
    if not isinstance(done.exception, SystemExit | None):
        raise done.exception
    return done.exit_code, done.stdout, done.stderr

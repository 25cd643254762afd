from pathlib import Path

import click

from peerd.cli.requests import show_request
from peerd.cli.site_options import client_at, home_option


@click.command("approve")
@home_option
@click.argument("request_id", metavar="ID")
def command(folder: Path, request_id: str) -> None:
    """Approve a request that `peerd pending` lists."""
    show_request(client_at(folder).decide(request_id.lower(), approve=True), "Approved")

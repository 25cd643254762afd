from pathlib import Path

import click

from peerd.cli.requests import show_request
from peerd.cli.site_options import client_at, home_option


@click.command("reject")
@home_option
@click.argument("request_id", metavar="ID")
def command(folder: Path, request_id: str) -> None:
    """Reject a request, or take back an approval that has not been used."""
    show_request(client_at(folder).decide(request_id.lower(), approve=False), "Rejected")

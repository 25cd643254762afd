from pathlib import Path

import click

from peerd.cli.requests import request_entry, show_request
from peerd.cli.site_options import client_at, home_option, json_option
from peerd.cli.tables import print_json
from peerd.errors import InputError
from peerd.wording import shown


@click.command("pending")
@home_option
@json_option
@click.option("--products", "of_request", metavar="ID", help="Print this request's product table, as JSON.")
def command(folder: Path, as_json: bool, of_request: str | None) -> None:
    """List what waits for this site's operator to approve or reject it."""
    client = client_at(folder)
    requests = client.pending()
    if of_request is not None:
        from peerd.wire.products import unpack_products

        summary = {one.id: one.question.options.get("roll_up") for one in requests}.get(of_request)
        if summary is None:
            raise InputError(f"no request {shown(of_request)} with a product table waits here")
        table = unpack_products(client.pending_products(of_request), summary)
        members: dict[str, list[str]] = {}
        for item, category in table.category_of.items():
            members.setdefault(category, []).append(item)
        # A small category is the one that can single out an item.
        print_json(dict(sorted(members.items(), key=lambda pair: len(pair[1]))))
    elif as_json:
        print_json(list(map(request_entry, requests)))
    else:
        for request in requests:
            show_request(request, "Request")
            click.echo()
        click.echo("Answer with `peerd approve ID` or `peerd reject ID`." if requests else "Nothing waits here.")

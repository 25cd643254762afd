from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from peerd.cli.site_options import client_at, home_option, json_option
from peerd.cli.tables import print_json, print_table
from peerd.errors import Code, PeerdError
from peerd.wording import moment

if TYPE_CHECKING:
    from peerd.records.status import SiteStatus


@click.command("status")
@home_option
@json_option
def command(folder: Path, as_json: bool) -> None:
    """Show every member's reachability, version, data and running rounds.

    Exits with 0 only when every member answers.
    """
    status = client_at(folder).status()
    sites = [_entry(site) for site in status.sites]
    if as_json:
        print_json({"name": status.name, "sites": sites, "warnings": list(status.warnings)})
    else:
        print_table(["SITE", "ADDRESS", "STATE", "SHARING", "VERSION", "DATA", "ROUNDS"], map(_row, sites))
        for warning in status.warnings:
            click.echo(f"warning: {warning}", err=True)
    if silent := [f"{site.name}: {site.silence}" for site in status.sites if site.silence]:
        raise PeerdError(
            "\n  ".join([f"no answer from {len(silent)} of {len(sites)} members", *silent]), code=Code.UNREACHABLE
        )


def _entry(site: "SiteStatus") -> dict[str, Any]:
    from peerd.records.rounds import round_name
    from peerd.records.status import Description

    said = site.description or Description()
    return {
        "name": site.name,
        "address": site.address,
        "reachable": not site.silence,
        "problem": site.silence or said.trouble or None,
        "sharing": said.sharing or None,
        "version": said.release or None,
        "wire_version": said.wire_version or None,
        "certificate_expires": moment(site.expires),
        "datasets": [{**vars(one), "latest": moment(one.latest)} for one in said.datasets],
        "rounds": [
            {"round": round_name(one.round), "starter": one.starter, "level": one.level, "queued": one.queued}
            for one in said.rounds
        ],
    }


def _dataset_text(dataset: dict[str, Any]) -> str:
    latest = f", latest {dataset['latest']}" if dataset["latest"] else ""
    return str(dataset["name"]) + ("" if dataset["baskets"] is None else f" ({dataset['baskets']:,} baskets{latest})")


def _row(site: dict[str, Any]) -> list[str]:
    data = list(map(_dataset_text, site["datasets"]))
    running = [
        f"{one['round']} from {one['starter']} at level {one['level'] + 1}"
        for one in site["rounds"]
        if not one["queued"]
    ]
    if queued := len(site["rounds"]) - len(running):
        running.append(f"{queued} queued")
    state = "NO ANSWER" if not site["reachable"] else "IN TROUBLE" if site["problem"] else "up"
    return [
        site["name"],
        site["address"],
        state,
        site["sharing"] or "-",
        site["version"] or "-",
        ", ".join(data) or "-",
        ", ".join(running) or "-",
    ]

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from peerd.cli.site_options import client_at, home_option, json_option
from peerd.cli.tables import print_json, print_table
from peerd.errors import Code, PeerdError
from peerd.wording import moment, printable

if TYPE_CHECKING:
    from peerd.records.status import Link, MeshStatus, SiteStatus

_NAMES_SHOWN = 5


@click.command("status")
@home_option
@json_option
def command(folder: Path, as_json: bool) -> None:
    """Show every member's state, version, data and running rounds, and who reaches whom.

    Exits with 0 only when every member answers, and the sites reach each other.
    """
    status = client_at(folder).status()
    sites, warnings = [_entry(site) for site in status.sites], list(status.warnings)
    needed, spare = _broken_links(status)
    warnings += spare
    if as_json:
        links = list(map(_link_entry, status.links))
        print_json({"name": status.name, "sites": sites, "links": links, "warnings": warnings})
    else:
        print_table(["SITE", "ADDRESS", "STATE", "SHARING", "VERSION", "DATA", "ROUNDS"], map(_row, sites))
        if status.links:
            click.echo()
            print_table(["FROM", "TO", "PATH"], _link_rows(status))
        for warning in warnings:
            click.echo(f"warning: {warning}", err=True)
    causes: dict[str, list[str]] = {}
    for site in sorted(status.sites, key=lambda site: not site.fault):
        if cause := site.fault or site.silence:
            causes.setdefault(cause, []).append(site.name)
    if lines := [f"{_some(names)}: {cause}" for cause, names in causes.items()] + needed:
        silent = sum(bool(site.silence) for site in status.sites)
        head = f"no answer from {silent} of {len(sites)} members" if silent else "not all members reach each other"
        raise PeerdError("\n  ".join([head, *map(printable, lines)]), code=Code.UNREACHABLE)


def _broken_links(status: "MeshStatus") -> tuple[list[str], list[str]]:
    """Those that no one member's fault or silence explains: the ones that rounds need, and the rest."""
    explained = {site.name for site in status.sites if site.fault or site.silence}
    mining = {site.name for site in status.sites if site.role == "site" and not site.joining}
    sources: dict[tuple[bool, str, str], list[str]] = {}
    for link in status.links:
        if link.problem and not explained & (ends := {link.source, link.target}):
            sources.setdefault((ends <= mining, link.target, link.problem), []).append(link.source)
    lines: dict[bool, list[str]] = {True: [], False: []}
    for (is_needed, target, problem), names in sources.items():
        lines[is_needed].append(f"{_some(names)} cannot reach {target}: {problem}")
    return lines[True], lines[False]


def _link_entry(link: "Link") -> dict[str, Any]:
    return {
        "from": link.source,
        "to": link.target,
        "path": None if link.problem else "relay" if link.relays else "direct",
        "relays": list(link.relays),
        "by_proxy": link.by_proxy,
        "problem": link.problem or None,
    }


def _link_rows(status: "MeshStatus") -> Iterator[list[str]]:
    """Members that reach the same ones by the same path share a row, so a large mesh takes few."""
    groups = {
        "all": {site.name for site in status.sites},
        "all that dial out": {site.name for site in status.sites if not site.address},
        "all with an address": {site.name for site in status.sites if site.address},
    }

    def named(names: set[str]) -> str:
        for label, group in sorted(groups.items(), key=lambda pair: len(pair[1])):
            if len(names) > _NAMES_SHOWN and names <= group and len(rest := group - names) <= _NAMES_SHOWN:
                return label + (f" but {_some(rest)}" if rest else "")
        return _some(names)

    targets: dict[str, dict[str, set[str]]] = {}
    for link in status.links:
        way = f"via {_some(link.relays, ' or ')}" if link.relays else "direct"
        path = "NOT REACHED" if link.problem else way + ", by proxy" * link.by_proxy
        targets.setdefault(path, {}).setdefault(link.source, set()).add(link.target)
    for path, reached in sorted(targets.items()):
        while reached:
            # No member has a link to itself, which must not keep it from the row of its kind.
            source = next(iter(reached))
            rows = [
                ({name for name, theirs in reached.items() if theirs == to - {name}}, to)
                for to in (reached[source], reached[source] | {source})
            ]
            names, to = max(rows, key=lambda row: len(row[0]))
            yield [named(names), named(to), path]
            reached = {name: theirs for name, theirs in reached.items() if name not in names}


def _some(names: Collection[str], separator: str = ", ") -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return separator.join(sorted(names)[:_NAMES_SHOWN]) + more


def _entry(site: "SiteStatus") -> dict[str, Any]:
    from peerd.records.rounds import round_name
    from peerd.records.status import Description

    said = site.description or Description()
    return {
        "name": site.name,
        "role": site.role,
        "joining": site.joining,
        "address": site.address or None,
        "reachable": not site.silence,
        "at_fault": bool(site.fault),
        "problem": site.fault or site.silence or said.trouble or None,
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
    trouble = "NO ANSWER" if not site["reachable"] else "CUT OFF" if site["at_fault"] else "IN TROUBLE"
    notes = ["relay"] * (site["role"] == "relay") + ["joining"] * site["joining"]
    return [
        site["name"],
        site["address"] or "dials out",
        ", ".join([trouble if site["problem"] else "up", *notes]),
        site["sharing"] or "-",
        site["version"] or "-",
        ", ".join(data) or "-",
        ", ".join(running) or "-",
    ]

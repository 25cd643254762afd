from pathlib import Path
from typing import Any

import click

from peerd.cli.site_options import client_at, home_option, json_option
from peerd.cli.tables import asked, asker, covered, print_json, print_table, round_entry
from peerd.errors import PeerdError
from peerd.wording import printable


@click.command("audit")
@home_option
@click.argument("round_id", metavar="[ROUND]", required=False)
@json_option
def command(folder: Path, round_id: str | None, as_json: bool) -> None:
    """Show, round by round, who asked what and what this site sent to whom."""
    from peerd.records.rounds import read_round

    wanted = round_id and read_round(round_id)
    records = [record for record in client_at(folder).audit() if not wanted or record.round == wanted]
    if wanted and not records:
        raise PeerdError(f"this site has no round {round_id}. `peerd rounds` lists those it has.")
    entries = [
        round_entry(record)
        | {
            "sent": [
                {"to": sent.to, "rpc": sent.rpc, "messages": sent.messages, "bytes": sent.size, "counts": sent.counts}
                for sent in sorted(record.sent, key=lambda sent: sent.to)
            ]
        }
        for record in records
    ]
    if as_json:
        print_json(entries)
    elif not entries:
        click.echo("This site has been asked into no round.")
    else:
        for entry, record in zip(entries, records, strict=True):
            _show(entry, covered(record))


def _show(entry: dict[str, Any], sites: list[str]) -> None:
    snapshot = f" (snapshot {entry['snapshot']})" if entry["snapshot"] else ""
    failure = entry["failure"]
    for line in [
        f"Round {entry['round']}, {entry['started']}: {entry['state']}",
        f"  {asker(entry)} asked {', '.join(entry['sites'])} about {entry['dataset']!r}{snapshot}: {asked(entry)}",
        *(f"    {site}" for site in sites),
        *([f"  It failed at {failure['site']}: {failure['cause']}"] if failure else []),
    ]:
        click.echo(printable(line))
    if entry["sent"]:
        print_table(
            ["SENT TO", "RPC", "MESSAGES", "BYTES", "COUNTS"], (list(sent.values()) for sent in entry["sent"]), "  "
        )
    click.echo()

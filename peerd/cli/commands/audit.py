from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from peerd.cli.site_options import client_at, home_option, json_option
from peerd.cli.tables import asked, covered, print_json, print_table, round_entry
from peerd.errors import PeerdError
from peerd.wording import moment, printable

if TYPE_CHECKING:
    from peerd.records.audit import AuditEntry
    from peerd.records.rounds import RoundRecord


@click.command("audit")
@home_option
@click.argument("round_id", metavar="[ROUND]", required=False)
@click.option("--rounds", "only_rounds", is_flag=True, help="Only the rounds.")
@json_option
def command(folder: Path, round_id: str | None, only_rounds: bool, as_json: bool) -> None:
    """Show the audit log: rounds and what they sent, reads of results, approvals, changes and drops."""
    from peerd.records.rounds import read_round, round_name

    wanted = round_id and round_name(read_round(round_id))
    entries = [one for one in client_at(folder).audit() if one.round or not only_rounds]
    if wanted and not (entries := [one for one in entries if one.subject == wanted]):
        raise PeerdError(f"this site has no round {round_id}. `peerd rounds` lists those it has.")
    if as_json:
        print_json(list(map(_entry, entries)))
        return
    if not entries:
        click.echo("This site has been asked into no round.")
    for one in entries:
        if one.round:
            _show_round(_entry(one), one.round)
        else:
            click.echo(printable(f"{one.kind.title()} {one.subject}, {moment(one.time)}: {one.detail}"))


def _entry(one: "AuditEntry") -> dict[str, Any]:
    entry = {"entry": one.number or None, "time": moment(one.time), "kind": one.kind, "subject": one.subject}
    chained = {"hash": one.hash and one.hash.hex()}
    if one.round is None:
        return entry | {"detail": one.detail} | chained
    sent = [
        {"to": sent.to, "rpc": sent.rpc, "messages": sent.messages, "bytes": sent.size, "counts": sent.counts}
        for sent in sorted(one.round.sent, key=lambda sent: sent.to)
    ]
    return entry | round_entry(one.round) | {"sent": sent} | chained


def _show_round(entry: dict[str, Any], record: "RoundRecord") -> None:
    snapshot = f" (snapshot {entry['snapshot']})" if entry["snapshot"] else ""
    failure, question = entry["failure"], asked(entry["question"])
    for line in [
        f"Round {entry['round']}, {entry['started']}: {entry['state']}",
        f"  {record.asker} asked {', '.join(entry['sites'])} about {entry['dataset']!r}{snapshot}: {question}",
        *(f"    {site}" for site in covered(record)),
        *([f"  It failed at {failure['site']}: {failure['cause']}"] if failure else []),
    ]:
        click.echo(printable(line))
    if entry["sent"]:
        print_table(
            ["SENT TO", "RPC", "MESSAGES", "BYTES", "COUNTS"], (list(sent.values()) for sent in entry["sent"]), "  "
        )

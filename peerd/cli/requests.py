"""Shows requests for approval, for `pending`, `approve` and `reject`."""

from typing import TYPE_CHECKING, Any

import click

from peerd.cli.tables import asked, question_entry
from peerd.wording import moment, printable

if TYPE_CHECKING:
    from peerd.records.approvals import ApprovalRequest

# An operator must see all of a filter, however long.
_WHOLE = 10**7


def request_entry(request: "ApprovalRequest") -> dict[str, Any]:
    entry = {"id": request.id, "kind": request.kind, "asked": moment(request.asked), "reasons": list(request.reasons)}
    if request.kind == "member":
        return entry | {"name": request.sites[0], "inviter": request.starter}
    if request.kind != "round":
        return entry
    return entry | {
        "starter": request.starter,
        "analyst": request.analyst or None,
        "sites": list(request.sites),
        "dataset": request.question.dataset,
        "question": question_entry(request.question),
        "any_threshold": request.question.finds_threshold,
        "least_group": request.least_group or None,
    }


def show_request(request: "ApprovalRequest", title: str) -> None:
    lines = []
    if request.kind == "round":
        question, floor = request.question, request.least_group
        lines.append(f"{request.asker} asks {', '.join(request.sites)} about {question.dataset!r}")
        lines[0] += f", under a floor of {floor:,}:" if floor else ":"
        lines.append(f"  {asked(question_entry(question))}")
        if question.finds_threshold:
            lines.append("It searches for the threshold of --top, so an approval is for any threshold and length.")
        if "roll_up" in question.options:
            lines.append(f"`peerd pending --products {request.id}` shows its product table.")
    click.secho(f"{title} {request.id}, {moment(request.asked)}", bold=True)
    for line in [*lines, *request.reasons]:
        click.echo(f"  {printable(line, _WHOLE)}")

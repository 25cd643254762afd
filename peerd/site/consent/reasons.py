"""Tells why a round waits, and how it differs from the earlier ones. Only the operator sees a site's own figures."""

from collections.abc import Iterator, Sequence

from peerd.mining.window import DAY, Window
from peerd.records.approvals import Approval, ApprovalRequest
from peerd.records.question import Question
from peerd.records.rounds import round_name
from peerd.site.store.cohorts import FORGOTTEN, Cohort
from peerd.wording import counted, flag, plain_time

_COMPARED = 5


def of_question(question: Question) -> str:
    """Why it could never run unasked for the first time. Empty if it could."""
    if question.filters:
        return f"it has {' and '.join(map(flag, question.filters))}, which can single out one basket or item"
    if any(end % DAY for end in (question.window.since, question.window.until) if end is not None):
        return "its period is not whole days in UTC"
    return ""


def for_operator(cohort: Cohort, earlier: Sequence[Cohort], requests: Sequence[ApprovalRequest]) -> list[str]:
    why = of_question(cohort.question)
    lines = [f"It needs approval since {why}."] if why else []
    unfiltered = " This and the figures below are before any filter." * ("where" in cohort.question.filters)
    lines.append(f"Its period holds {counted(cohort.baskets, 'basket')} here.{unfiltered}")
    recorded = sorted((one for one in earlier if one.round), key=lambda one: abs(one.baskets - cohort.baskets))
    for one in recorded[:_COMPARED]:
        differences = "; ".join(_differences(cohort, one))
        lines.append(f"Against round {round_name(one.round)} of {plain_time(one.recorded)}: {differences}.")
    if len(recorded) > _COMPARED:
        lines.append(f"It overlaps {counted(len(recorded) - _COMPARED, 'more round')}, less near to it in size.")
    if len(recorded) < len(earlier):
        lines.append("Some of its days count as read: by open rounds, or before an upgrade or a restore.")
    if not why and not earlier:
        lines.append(
            "No round has read its days here. Some of its baskets were moved there from days that were read, or "
            "another site counts them as read, as after a restore."
        )
    window = cohort.question.window
    alike = [one.id for one in requests if one.state is not Approval.REJECTED and window.meets(one.question.window)]
    if alike:
        lines.append(f"It could also be subtracted from the requests {', '.join(alike[-_COMPARED:])}.")
    return lines


def _differences(new: Cohort, old: Cohort) -> Iterator[str]:
    asked, before = new.question, old.question
    if asked.dataset != before.dataset:
        yield f"that was on the data set {before.dataset!r}"
    if asked.window != before.window:
        yield f"that had the period {_period(before.window)}"
    if any(asked.options.get(option) != before.options.get(option) for option in {*asked.filters, *before.filters}):
        yield f"that had {f'another {flag(before.filters[0])}' if before.filters else 'no filter or product table'}"
    if joined := sorted({*new.sites} - {*old.sites}):
        yield f"{', '.join(joined)} did not take part"
    if left := sorted({*old.sites} - {*new.sites}):
        yield f"{', '.join(left)} took part too"
    if new.least_group != old.least_group:
        yield f"its floor was {old.least_group:,}"
    if more := new.baskets - old.baskets:
        yield f"this one reads {counted(abs(more), 'basket')} {'more' if more > 0 else 'fewer'} here"
    elif old.fingerprint == FORGOTTEN:
        yield "this one reads as many baskets here, but a customer has been erased since"
    elif new.fingerprint != old.fingerprint:
        yield "this one reads as many baskets here, but not the same"
    else:
        yield "the baskets here are the same" + ", so another site's have changed" * new.repeats(old)


def _period(window: Window) -> str:
    return str(window) or "of all time"

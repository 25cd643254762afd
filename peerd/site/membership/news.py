"""What a site tells a member in an exchange of statements, and what it makes of the answer."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial

from peerd.records.members import News
from peerd.site.config.home import Home
from peerd.site.limits import MAX_NEWS_CHARACTERS, MAX_STATEMENT_CHARACTERS, MAX_STATEMENTS
from peerd.site.membership.history import History
from peerd.site.membership.ledger import Ledger, editing
from peerd.site.runtime.logs import log
from peerd.site.runtime.threads import in_thread

MOST_TURNS = 2 + MAX_STATEMENTS * MAX_STATEMENT_CHARACTERS // MAX_NEWS_CHARACTERS


def lacking(history: History, have: Collection[str], last: str = "") -> list[str]:
    """As many as one message holds, and none after `last`."""
    texts, room, known = [], MAX_NEWS_CHARACTERS, set(have)
    for one in history.statements.values():
        if one.id not in known:
            if (room := room - len(one.text)) < 0:
                break
            texts.append(one.text)
        if one.id == last:
            break
    return texts


def learn(home: Home, ledger: Ledger, news: News, sender: str) -> Ledger:
    """`ledger` is given back if there is nothing to store."""
    if not (news.statements and ledger.mesh and news.mesh == ledger.mesh):
        return ledger
    with editing(home) as ledger:
        if refused := ledger.history.merge(news.statements):
            log.warning("statements refused", extra={"from": sender, "statements": refused})
    return ledger


async def exchange(ledger: Ledger, member: str, own: News, call: Callable[[News], Awaitable[News]]) -> News:
    """Calls until neither side has more for the other, and gives the last answer. `own` has no statements."""
    sent: list[str] = []
    for _ in range(MOST_TURNS):
        held = len(ledger.history.statements)
        answer = await call(News(ledger.mesh, list(ledger.history.statements), sent, own.trusts, own.pass_on))
        if answer.statements:
            ledger = await in_thread(partial(learn, ledger.home, ledger, answer, member))
        before, sent = sent, lacking(ledger.history, answer.have) if answer.have else []
        has_more = len(ledger.history.statements) > held and not ledger.history.statements.keys() >= {*answer.have}
        if answer.mesh != ledger.mesh or (sent in ([], before) and not has_more):
            break
    return answer

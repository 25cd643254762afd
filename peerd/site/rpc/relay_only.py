"""What a member that only relays refuses."""

from typing import NoReturn

from peerd.errors import Code, PeerdError
from peerd.records.rounds import Failure, Receipt
from peerd.site.context import SiteContext
from peerd.site.identity.cards import CardRole
from peerd.site.rpc.auth import Call, Handler, Routes

_CAUSE = "is a relay, which holds no data and takes no part in rounds"


def for_role(site: SiteContext, routes: Routes) -> Routes:
    async def refuse(call: Call, _: object) -> NoReturn:
        raise PeerdError(f"{site.name} {_CAUSE}. Run this at one of the sites.", code=Code.POLICY)

    async def refuse_round(call: Call, _: object) -> Receipt:
        return Receipt(Failure(site.name, f"it {_CAUSE}. Get its present card.", Code.MEMBERS_DIFFER))

    if site.config.membership().own.role is not CardRole.RELAY:
        return routes
    refusals: dict[str, Handler] = dict.fromkeys(("Ingest", "Mine", "MineRolledUp", "GetResult"), refuse)
    refusals["StartRound"] = refuse_round
    return {name: (refusals.get(name, handler), roles) for name, (handler, roles) in routes.items()}

"""peerd's errors as gRPC statuses and back, and why a call did not get through."""

import re
from enum import Enum, auto
from typing import Any, NamedTuple, NoReturn

import grpc

from peerd.errors import Code, InputError, LimitError, PeerdError
from peerd.site.identity.cards import Card
from peerd.site.identity.proxy import Proxy, proxy_for
from peerd.wording import printable

_CODE_KEY = "peerd-code"
_NOT_RESOLVED = ("resolv", "lookup")
OTHER_KEY = "shows another key than the one on its card here"
_GET_CARD = ": get its present card, and check that no other site has that address"
_GIVE_CARD = ", and needs its present card through `peerd trust`"
_CATCH_UP = (
    ": one side has not yet heard of a change. It catches up by `peerd trust CARD`, "
    "with the present card of any member that has an address"
)
_ERRORS: dict[grpc.StatusCode, type[PeerdError]] = {
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: LimitError,
    grpc.StatusCode.FAILED_PRECONDITION: PeerdError,
    grpc.StatusCode.PERMISSION_DENIED: PeerdError,
}


async def abort_with(context: grpc.aio.ServicerContext[Any, Any], error: PeerdError) -> NoReturn:
    status = grpc.StatusCode.FAILED_PRECONDITION
    if isinstance(error, InputError) or error.code is Code.BAD_MESSAGE:
        status = grpc.StatusCode.INVALID_ARGUMENT
    elif isinstance(error, LimitError):
        status = grpc.StatusCode.RESOURCE_EXHAUSTED
    elif error.code is Code.NOT_TRUSTED:
        status = grpc.StatusCode.PERMISSION_DENIED
    await context.abort(status, printable(str(error)), ((_CODE_KEY, error.code.value),))


def error_from(error: grpc.RpcError, dialled: Card) -> PeerdError:
    """For a call to Control, which had got through."""
    daemon = f"the daemon of {dialled.name}"
    if kind := _ERRORS.get(error.code()):
        codes = [Code(str(entry.value)) for entry in error.trailing_metadata() or () if entry.key == _CODE_KEY]
        if Code.VERSION_DIFFERS in codes:
            return PeerdError(f"{daemon} refuses: {error.details()}", code=Code.VERSION_DIFFERS)
        return kind(error.details(), code=next(iter(codes), None))
    if error.code() == grpc.StatusCode.UNKNOWN:
        return PeerdError(f"{daemon} met an unexpected error. Its log has the details.")
    return PeerdError(f"{daemon} stopped or went silent before it had answered. See its log.", code=Code.UNREACHABLE)


class Side(Enum):
    """Where the cause of a failed call lies."""

    CALLER = auto()
    DIALLED = auto()
    UNKNOWN = auto()


class Diagnosis(NamedTuple):
    cause: str
    """In words that follow the name of the site that was dialled."""
    code: Code = Code.UNREACHABLE
    side: Side = Side.DIALLED


def diagnose(status: grpc.StatusCode, details: str | None, dialled: Card, caller: Card, relay: str = "") -> Diagnosis:
    """Why a call did not get through. gRPC tells most of it only in prose, which is never passed on."""
    said, place = (details or "").lower(), f"through {relay}" if relay else f"at {dialled.address}"
    if invalidity := caller.invalidity():
        return Diagnosis(f"cannot admit {caller.name}, whose certificate {invalidity}", Code.NOT_TRUSTED)
    if invalidity := dialled.invalidity():
        return Diagnosis(f"has a card here whose certificate {invalidity}", Code.NOT_TRUSTED)
    if status == grpc.StatusCode.UNIMPLEMENTED:
        cause = "speaks another version of the wire protocol, and needs the same release of peerd"
        return Diagnosis(cause, Code.VERSION_DIFFERS)
    if status == grpc.StatusCode.PERMISSION_DENIED:
        return Diagnosis(f"does not trust {caller.name}{_GIVE_CARD}", Code.NOT_TRUSTED)
    if "certificate_verify_failed" in said:
        return Diagnosis(f"{OTHER_KEY} ({place}){_GET_CARD}", Code.NOT_TRUSTED)
    if status == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return Diagnosis(f"has too many calls of {caller.name} open", Code.BUSY)
    proxy = proxy_for(dialled.address) if dialled.address and dialled.name != caller.name else None
    if proxy and (diagnosis := _diagnose_proxy(said, proxy, dialled, caller)):
        return diagnosis
    if "connection refused" in said and not relay:
        return Diagnosis(f"is not running {place}")
    if any(sign in said for sign in _NOT_RESOLVED):
        return Diagnosis(f"is {place}, which does not resolve", side=Side.UNKNOWN)
    if any(sign in said for sign in ("alert", "socket closed", "reset by peer", "broken pipe", "handshake failed")):
        return Diagnosis(
            f"closed the connection {place}: it has stopped, or does not trust {caller.name}, or its clock is wrong"
        )
    return Diagnosis(
        f"does not answer {place}" + (f" by the proxy {proxy.address}" if proxy else ""), side=Side.UNKNOWN
    )


def with_advice_to_catch_up(cause: str) -> str:
    """A diagnosis, also one that another member made, as it applies to a mesh that was formed by invitation."""
    return cause.replace(_GET_CARD, _CATCH_UP).replace(_GIVE_CARD, _CATCH_UP)


def _diagnose_proxy(said: str, proxy: Proxy, dialled: Card, caller: Card) -> Diagnosis | None:
    subject = f"cannot be dialled: the proxy of {caller.name} at {proxy.address}"
    if answer := re.search(r"response code (\d{3})", said):
        if answer[1].startswith("5"):
            cause = f"does not answer at {dialled.address}, says the proxy {proxy.address} (HTTP {answer[1]})"
            return Diagnosis(cause, side=Side.UNKNOWN)
        if answer[1] in ("401", "407"):
            cause = f"refuses (HTTP {answer[1]}), and needs the right user and password in https_proxy"
        else:
            cause = f"refuses (HTTP {answer[1]}), and must allow CONNECT to {dialled.address}"
        return Diagnosis(f"{subject} {cause}", side=Side.CALLER)
    if any(sign in said for sign in ("failed to connect to remote host", "connection refused", *_NOT_RESOLVED)):
        return Diagnosis(f"{subject}, which https_proxy names, does not answer", side=Side.CALLER)
    return None

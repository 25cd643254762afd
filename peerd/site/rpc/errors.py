"""peerd's errors as gRPC statuses and back, and why a call did not get through."""

from typing import Any, NoReturn

import grpc

from peerd.errors import Code, InputError, LimitError, PeerdError
from peerd.site.identity.cards import Card
from peerd.wording import printable

_CODE_KEY = "peerd-code"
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


def diagnose(status: grpc.StatusCode, details: str | None, dialled: Card, caller: Card) -> tuple[str, Code]:
    """Why a call did not get through, in words that follow a site's name. gRPC tells most of it only in prose."""
    said = (details or "").lower()
    if invalidity := caller.invalidity():
        return f"cannot admit {caller.name}, whose certificate {invalidity}", Code.NOT_TRUSTED
    if invalidity := dialled.invalidity():
        return f"has a card here whose certificate {invalidity}", Code.NOT_TRUSTED
    if status == grpc.StatusCode.UNIMPLEMENTED:
        return "speaks another version of the wire protocol, and needs the same release of peerd", Code.VERSION_DIFFERS
    if status == grpc.StatusCode.PERMISSION_DENIED:
        return f"does not trust {caller.name}, and needs its present card through `peerd trust`", Code.NOT_TRUSTED
    if "certificate_verify_failed" in said:
        return (
            f"shows another key than the one on its card here (at {dialled.address}): "
            "get its present card, and check that no other site has that address"
        ), Code.NOT_TRUSTED
    if status == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return f"has too many calls of {caller.name} open", Code.BUSY
    if "connection refused" in said:
        return f"is not running at {dialled.address}", Code.UNREACHABLE
    if any(sign in said for sign in ("resolv", "lookup")):
        return f"is at {dialled.address}, which does not resolve", Code.UNREACHABLE
    if any(sign in said for sign in ("alert", "socket closed", "reset by peer", "broken pipe", "handshake failed")):
        return (
            f"closed the connection at {dialled.address}: it has stopped, or does not trust {caller.name}, "
            "or its clock is wrong"
        ), Code.UNREACHABLE
    return f"does not answer at {dialled.address}", Code.UNREACHABLE

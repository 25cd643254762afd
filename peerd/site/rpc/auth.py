"""Who may call what. Every RPC is registered here with the roles that may use it, and checked on every call."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from peerd.errors import Code, PeerdError
from peerd.packing.messages import to_message
from peerd.site.context import SiteContext
from peerd.site.rpc.errors import abort_with
from peerd.site.runtime.logs import log
from peerd.wire.chunks import Joiner
from peerd.wire.v1.common_pb2 import Chunk

Context = grpc.aio.ServicerContext[Any, Any]


class Role(Enum):
    OPERATOR = auto()
    ANALYST = auto()
    MEMBER = auto()
    INVITED = auto()
    """A token's key."""
    FORMER = auto()


TRUSTED = Role.OPERATOR, Role.ANALYST, Role.MEMBER


@dataclass(frozen=True)
class Call:
    caller: str
    role: Role
    context: Context
    check_again: Callable[[], Awaitable[object]]
    """For a long call: ends it if the caller has lost the right meanwhile."""

    async def next_chunk(self) -> Chunk:
        chunk = await self.context.read()
        if not isinstance(chunk, Chunk):
            # A lost connection looks the same, so this is no reason to fail a round.
            await self.context.abort(grpc.StatusCode.CANCELLED, "the stream ended early")
        return chunk

    async def next_string(self, limit: int) -> bytes:
        joiner = Joiner(limit)
        while (string := joiner.add(await self.next_chunk())) is None:
            pass
        return string


Handler = Callable[[Call, Any], Awaitable[Any]]
"""Takes the request as protobuf, and returns the reply as protobuf or as one of `peerd.records`."""
Routes = Mapping[str, tuple[Handler, Collection[Role]]]

_GRPC_HANDLERS: dict[tuple[bool, bool], Callable[..., Any]] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}


def add_service(server: grpc.aio.Server, site: SiteContext, service: ServiceDescriptor, routes: Routes) -> None:
    handlers = {name: _guarded(site, service.methods_by_name[name], *route) for name, route in routes.items()}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])


def certificate_of(context: Context) -> bytes:
    return next(iter(context.auth_context().get("x509_pem_cert", ())), b"")


def _guarded(site: SiteContext, method: MethodDescriptor, handler: Handler, roles: Collection[Role]) -> Any:
    reply_kind = GetMessageClass(method.output_type)

    async def authorize(context: Context) -> Call:
        # The handshake alone would also let in a certificate that a member has signed, and knows nothing of roles.
        membership = site.config.membership()
        card = membership.by_certificate.get(certificate := certificate_of(context))
        guest = None if card else membership.guests.get(certificate)
        if guest and (guest_role := Role.INVITED if guest.is_invited else Role.FORMER) in roles:
            return Call(guest.name, guest_role, context, lambda: authorize(context))
        is_member = card is not None and card.name in membership.members
        role = Role.OPERATOR if card is membership.own else Role.MEMBER if is_member else Role.ANALYST
        if card is None or card.expired or role not in roles:
            site.metrics.add("denied_calls", method.name)
            log.warning("call denied", extra={"rpc": method.name, "caller": card and card.name, "from": context.peer()})
            why = f"does not let {card.name} call {method.name}" if card else "does not trust this key"
            if card and card.expired:
                why = f"finds that the certificate of {card.name} {card.invalidity()}"
            await abort_with(context, PeerdError(f"{site.name} {why}", code=Code.NOT_TRUSTED))
        return Call(card.name, role, context, lambda: authorize(context))

    async def handle(request: Any, context: Context) -> Any:
        if task := asyncio.current_task():
            site.calls.add(task)
            task.add_done_callback(site.calls.discard)
        call = await authorize(context)
        try:
            return await handler(call, request)
        except PeerdError as error:
            await abort_with(context, error)
        except (DecodeError, OSError) as error:
            await abort_with(context, PeerdError(error, code=None if isinstance(error, OSError) else Code.BAD_MESSAGE))

    def serialize(reply: object) -> bytes:
        return (reply if isinstance(reply, Message) else to_message(reply, reply_kind)).SerializeToString()

    return _GRPC_HANDLERS[method.client_streaming, method.server_streaming](
        handle, request_deserializer=GetMessageClass(method.input_type).FromString, response_serializer=serialize
    )

"""Who may call what. Every RPC is registered here with the roles that may use it, and checked on every call."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from peerd.errors import BadMessageError, InputError, LimitError, PeerdError
from peerd.site.context import SiteContext
from peerd.site.runtime.logs import log
from peerd.wire.failures import printable
from peerd.wire.v1.common_pb2 import Chunk

Context = grpc.aio.ServicerContext[Any, Any]


class Role(Enum):
    OPERATOR = auto()
    ANALYST = auto()
    MEMBER = auto()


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


Behaviour = Callable[[Call, Any], Awaitable[Any]]
Routes = Mapping[str, tuple[Behaviour, Collection[Role]]]

_HANDLERS: dict[tuple[bool, bool], Callable[..., Any]] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
}


def add_service(server: grpc.aio.Server, site: SiteContext, service: ServiceDescriptor, routes: Routes) -> None:
    handlers = {name: _handler(site, service.methods_by_name[name], *route) for name, route in routes.items()}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])


def _handler(site: SiteContext, method: MethodDescriptor, behaviour: Behaviour, roles: Collection[Role]) -> Any:
    async def admit(context: Context) -> Call:
        # The handshake alone would also let in a certificate that a member has signed, and knows nothing of roles.
        membership = site.config.membership()
        card = membership.by_certificate.get(next(iter(context.auth_context().get("x509_pem_cert", ())), b""))
        role = Role.OPERATOR if card is membership.own else Role.MEMBER if card and card.address else Role.ANALYST
        if card is None or card.expired or role not in roles:
            site.metrics.add("denied_calls", method.name)
            log.warning("call denied", extra={"rpc": method.name, "caller": card and card.name, "from": context.peer()})
            why = f"does not let {card.name} call {method.name}" if card else "does not trust this key"
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, f"{site.name} {why}")
        return Call(card.name, role, context, lambda: admit(context))

    async def handle(request: Any, context: Context) -> Any:
        call = await admit(context)
        try:
            return await behaviour(call, request)
        except (PeerdError, DecodeError, OSError) as error:
            await context.abort(_code_of(error), printable(str(error)))

    return _HANDLERS[method.client_streaming, method.server_streaming](
        handle,
        request_deserializer=GetMessageClass(method.input_type).FromString,
        response_serializer=GetMessageClass(method.output_type).SerializeToString,
    )


def _code_of(error: Exception) -> grpc.StatusCode:
    if isinstance(error, InputError | BadMessageError | DecodeError):
        return grpc.StatusCode.INVALID_ARGUMENT
    return grpc.StatusCode.RESOURCE_EXHAUSTED if isinstance(error, LimitError) else grpc.StatusCode.FAILED_PRECONDITION

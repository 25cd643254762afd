"""The Members service as blocking calls, for commands, which dial a member's address themselves."""

from typing import Any, Self

import grpc

from peerd.errors import PeerdError
from peerd.packing.messages import parse, serialize
from peerd.records.members import Application, News, Offer
from peerd.site.identity import tls
from peerd.site.identity.cards import Card
from peerd.site.rpc.errors import OTHER_KEY, diagnose, error_from
from peerd.wire.v1 import members_pb2

SERVICE = members_pb2.DESCRIPTOR.services_by_name["Members"]
_EXCHANGE_SECONDS, _JOIN_SECONDS = 5, 60


class DirectClient:
    def __init__(self, own: Card, key: bytes, dialled: Card) -> None:
        assert dialled.address is not None
        self._own, self._dialled = own, dialled
        credentials = tls.channel_credentials(own, key, dialled)
        self._channel = grpc.secure_channel(dialled.address.target, credentials, tls.channel_options(dialled.address))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._channel.close()

    def exchange(self, news: News) -> News:
        request = serialize(news, members_pb2.News)
        return parse(self._call("Exchange", request, _EXCHANGE_SECONDS), members_pb2.News, News)

    def apply(self, rpc: str, application: Application) -> Offer:
        """`rpc` is Look or Join."""
        request = serialize(application, members_pb2.Application)
        return parse(self._call(rpc, request, _JOIN_SECONDS), members_pb2.Offer, Offer)

    def _call(self, rpc: str, request: bytes, timeout: float) -> bytes:
        try:
            method: Any = self._channel.unary_unary(f"/{SERVICE.full_name}/{rpc}")
            reply: bytes = method(request, timeout=timeout)
            return reply
        except grpc.RpcError as error:
            if error.trailing_metadata():
                raise error_from(error, self._dialled) from None
            cause, code, _ = diagnose(error.code(), error.details(), self._dialled, self._own)
            if cause.startswith(OTHER_KEY):
                raise PeerdError(
                    f"{self._dialled.name}, which the token names, has changed its key since, or another site has "
                    f"its address {self._dialled.address}. Ask for a new token.",
                    code=code,
                ) from None
            raise PeerdError(
                f"{self._dialled.name}, which the token names, {cause}. Run the same command again when it is back, "
                "or ask for a new token if this one may have been withdrawn.",
                code=code,
            ) from None

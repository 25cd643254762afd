"""Opens a connection to the daemon that a folder stands for: its own, or the one that an analyst asks."""

import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from peerd import __version__
from peerd.errors import Code, InputError, PeerdError
from peerd.site.config.home import Home
from peerd.site.config.lock import served_at
from peerd.site.identity import tls
from peerd.site.identity.cards import Card, CardRole
from peerd.site.rpc.errors import diagnose, error_from
from peerd.site.rpc.heartbeat import beating
from peerd.wire.codec import VERSIONED_SERVICE

# A daemon started just before the command may still be importing.
STARTING_SECONDS = 2
_ANSWER_SECONDS = 10
_RETRY_SECONDS = 0.05


@contextmanager
def control_channel(home: Home, wait_seconds: float = STARTING_SECONDS) -> Iterator[grpc.Channel]:
    """The daemon has answered a health check. Leaving cancels what still runs; failed calls become our errors."""
    own, key = home.identity()
    if invalidity := own.invalidity():
        raise PeerdError(f"the certificate in {home.folder} {invalidity}.", code=Code.NOT_TRUSTED)
    give_up = time.monotonic() + wait_seconds
    while True:
        dialled = _dialled(home, own)
        try:
            channel = _answering(home, own, key, dialled)
            break
        except PeerdError as error:
            if error.code is Code.VERSION_DIFFERS or time.monotonic() >= give_up:
                raise
        time.sleep(_RETRY_SECONDS)
    with channel, beating(channel) if own.role is CardRole.ANALYST else nullcontext():
        try:
            yield channel
        except grpc.RpcError as error:
            raise error_from(error, dialled) from None


def _answering(home: Home, own: Card, key: bytes, dialled: Card) -> grpc.Channel:
    if not dialled.address:
        start = shlex.join(["peerd", "serve", "--home", str(home.folder)])
        raise PeerdError(
            f"the daemon of {own.name} is not running in {home.folder}. Start it with `{start}`.", code=Code.UNREACHABLE
        )
    credentials = tls.channel_credentials(own, key, dialled)
    channel = grpc.secure_channel(
        dialled.address.target, credentials, tls.channel_options(dialled.address, is_own=dialled.name == own.name)
    )
    request = health_pb2.HealthCheckRequest(service=VERSIONED_SERVICE)
    try:
        health_pb2_grpc.HealthStub(channel).Check(request, timeout=_ANSWER_SECONDS)
    except grpc.RpcError as error:
        channel.close()
        if error.code() == grpc.StatusCode.NOT_FOUND:
            # Wire version 1 would ignore the fields that it does not know, and answer another question.
            raise PeerdError(
                f"the daemon of {dialled.name} runs another release of peerd than this one ({__version__}). "
                "Install the same release for both, and restart the daemon.",
                code=Code.VERSION_DIFFERS,
            ) from None
        cause, code, _ = diagnose(error.code(), error.details(), dialled, own)
        raise PeerdError(f"the daemon of {dialled.name} {cause}.", code=code) from None
    return channel


def _dialled(home: Home, own: Card) -> Card:
    """A site's own has no address while no daemon serves the folder."""
    if own.role is not CardRole.ANALYST:
        listening = served_at(home.folder)
        return replace(own, address=listening and listening.from_here())
    for card in home.trusted().values():
        return card
    raise InputError(f"{home.folder} trusts no site to ask. Run `peerd trust` with that site's card.")

"""gRPC's standard health service."""

import asyncio
from collections.abc import Collection

import grpc
from grpc_health.v1 import health_pb2

from peerd.site.rpc.auth import TRUSTED, Call, Routes


class HealthService:
    descriptor = health_pb2.DESCRIPTOR.services_by_name["Health"]

    def __init__(self, services: Collection[str]) -> None:
        self._services = {"", *services}

    def routes(self) -> Routes:
        return {"Check": (self.check, TRUSTED), "Watch": (self.watch, TRUSTED)}

    async def check(self, call: Call, request: health_pb2.HealthCheckRequest) -> health_pb2.HealthCheckResponse:
        if request.service not in self._services:
            await call.context.abort(grpc.StatusCode.NOT_FOUND, "no such service")
        return health_pb2.HealthCheckResponse(status="SERVING")

    async def watch(self, call: Call, request: health_pb2.HealthCheckRequest) -> None:
        status = "SERVING" if request.service in self._services else "SERVICE_UNKNOWN"
        await call.context.write(health_pb2.HealthCheckResponse(status=status))
        # The status never changes while the server runs.
        await asyncio.Event().wait()

import asyncio
import socket

from peerd.site.relay.streams import SocketStream, closed_after, splice


class Ending:
    async def read(self):
        await asyncio.sleep(0.01)
        return b""


def pair():
    near, far = socket.socketpair()
    near.setblocking(False)
    return near, far


def test_a_socket_that_reuses_the_number_of_an_ended_circuits_can_be_read():
    async def read_next():
        near, far = pair()
        number = near.fileno()
        with far, closed_after(near):
            await splice(SocketStream(near), Ending())
        near, far = pair()
        with near, far:
            assert near.fileno() == number
            asyncio.get_running_loop().call_later(0.01, far.send, b"x")
            async with asyncio.timeout(20):
                return await SocketStream(near).read()

    assert asyncio.run(read_next()) == b"x"

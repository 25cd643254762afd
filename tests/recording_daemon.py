"""`peerd`, writing into its folder what it carries for others (`carried`) and its own messages (`received`)."""

import sys
from pathlib import Path

from peerd.cli.main import run
from peerd.site.relay import service
from peerd.site.rounds.driver import Driver

COMMAND = [sys.executable, __file__]


def recorded(site, name):
    """By a name of its own, a string for each direction of each circuit, or for each message."""
    return {f"{path.name} at {site.name}": path.read_bytes() for path in site.home.folder.glob(f"{name}-*")}


def _record(name, data):
    with Path(sys.argv[-1], name).open("ab") as file:
        file.write(data)


class _Recorded:
    def __init__(self, stream):
        self._stream, self.write = stream, stream.write

    async def read(self):
        _record(f"carried-{id(self)}", data := await self._stream.read())
        return data


def _receive(driver, sender, message, receive=Driver.receive):
    _record(f"received-{message.kind.value}-{driver.id}-{sender}-{message.step}", message.payload)
    receive(driver, sender, message)


def _splice(one, other, on_data, splice=service.splice):
    return splice(_Recorded(one), _Recorded(other), on_data)


if __name__ == "__main__":
    Driver.receive, service.splice = _receive, _splice
    run()

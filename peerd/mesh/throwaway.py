"""A throw-away daemon: `python -m peerd.mesh.throwaway NAME HOST`.

It makes its own folder, prints that folder's path, and serves until its standard input closes. However its parent
ends, that happens, so the folder goes and the daemon with it.
"""

import asyncio
import os
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from importlib import import_module

from peerd.errors import PeerdError
from peerd.site.config.home import Home
from peerd.site.daemon import serving
from peerd.site.identity.addresses import Address
from peerd.site.runtime.logs import log_as_json

# All the data is the user's own, so there is nobody to keep it from.
_OPEN = {"sharing": "open"}
# Nobody could change the setting, so only the machine limits it.
_NO_BUDGET = {"memory": "1000TB"}


async def _serve(home: Home, name: str, host: str) -> None:
    released = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, released.set)
    loop.add_reader(sys.stdin, released.set)
    home.create(name, Address(host, 0), _OPEN | _NO_BUDGET)
    async with serving(home, throwaway=True) as address:
        home.move(address)
        os.write(sys.stdout.fileno(), os.fsencode(home.folder) + b"\n")
        # The first ingest needs it, and the other sites are still starting.
        threading.Thread(target=import_module, args=["pyarrow"], daemon=True).start()
        await released.wait()
        _vanish(home, 0)


def _vanish(home: Home, status: int) -> None:
    """Nothing here is worth a clean stop."""
    shutil.rmtree(home.folder, ignore_errors=True)
    # A thread that was writing may have put a file back.
    shutil.rmtree(home.folder, ignore_errors=True)
    os._exit(status)


def main(name: str, host: str) -> None:
    log_as_json(name, "error")
    home = Home(tempfile.mkdtemp(prefix="peerd-"))
    try:
        asyncio.run(_serve(home, name, host))
    except BrokenPipeError:
        pass
    except (PeerdError, OSError) as error:
        print(f"peerd: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    finally:
        _vanish(home, 1)


if __name__ == "__main__":
    main(*sys.argv[1:])

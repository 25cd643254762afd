"""`peerd`, with a hand on its rounds, so that a test can cause a fault at a known moment.

Before each of a protocol's sends after the roster, the daemon does what the file `rig` in its folder says: hold (wait
as a long kernel would), garble or swallow the message, or crash.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

from peerd.cli.main import run
from peerd.kernels.parallel import checkpoint
from peerd.protocols.core.messages import Kind, Send
from peerd.protocols.core.round import Round

COMMAND = [sys.executable, __file__]


def rig(site, order):
    (site.home.folder / "held").unlink(missing_ok=True)
    draft = site.home.folder / "rig.new"
    draft.write_text(order)
    draft.replace(site.home.folder / "rig")


def is_held(site):
    return (site.home.folder / "held").exists()


def _rigged(advance, folder):
    def order():
        return (folder / "rig").read_text() if (folder / "rig").exists() else ""

    def rigged_advance(self):
        for step in advance(self):
            if isinstance(step, Send) and step.message.kind is not Kind.ROSTER:
                while order() in ("hold", f"hold at step {step.message.step}"):
                    (folder / "held").touch()
                    checkpoint()
                    time.sleep(0.02)
                if order() == "swallow":
                    continue
                if order() == "garble":
                    step = replace(step, message=replace(step.message, payload=b"\xff" * 40))
                if order() == "crash":
                    raise ZeroDivisionError
            yield step

    return rigged_advance


if __name__ == "__main__":
    Round.advance = _rigged(Round.advance, Path(sys.argv[-1]))
    run()

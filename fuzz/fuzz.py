"""`fuzz.py TARGET [libFuzzer's options]`: one target under atheris. run.sh sets the stage."""

import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

import atheris

LIMITS = ["-timeout=20", "-rss_limit_mb=4096", "-malloc_limit_mb=2048", "-max_len=4096"]


def strictly(run: Callable[[bytes], None]) -> Callable[[bytes], None]:
    """In a `noexcept` function a failed bounds check raises nothing: it is only reported to this hook."""
    unraised: list[BaseException | None] = []
    sys.unraisablehook = lambda report: unraised.append(report.exc_value)

    def strict_run(data: bytes) -> None:
        run(data)
        assert not unraised, "".join(traceback.format_exception(unraised.pop()))

    return strict_run


def main(name: str, *options: str) -> None:
    # libFuzzer's coverage counters are not made for threads.
    os.environ["PEERD_THREADS"] = "1"
    # Most of peerd is imported on first use, so the seeds run in here too.
    with atheris.instrument_imports(include=["peerd"]):
        from fuzz_targets import TARGETS

        target = TARGETS[name]
        run = strictly(target.run)
        corpus = Path("corpus", name)
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(target.seeds()):
            run(seed)
            (corpus / f"seed-{number}").write_bytes(seed)
    atheris.Setup([sys.argv[0], str(corpus), "-print_final_stats=1", "-verbosity=0", *LIMITS, *options], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

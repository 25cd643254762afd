"""Runs the `bash` and `python` blocks of the README and the docs, a page at a time, as a reader would.

A page starts in an empty folder with links to the public data files. Its bash blocks share one shell and its Python
blocks one interpreter. A block that cannot run here has `<!-- not run: REASON -->` on the line above it. A page
with `<!-- needs PostgreSQL -->` gets a server, which libpq's environment variables point to.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from postgres_server import PASSWORD, USER, postgres_server

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(
    r"^(?P<excuse> *<!-- not run: .+ -->\n)?(?P<indent> *)```(?P<language>.*)\n(?P<code>(?s:.*?))^(?P=indent)```$", re.M
)
AMBIGUOUS_FENCES = {"", "sh", "shell", "console", "zsh", "py", "pycon", "python3"}

# Reads the name of a file from one pipe, runs it, and answers on the other.
INTERPRETER = """
import sys
scope = {"__name__": "__main__"}
with open(sys.argv[1]) as blocks, open(sys.argv[2], "w") as answers:
    for path in blocks:
        with open(path.strip(), encoding="utf-8") as block:
            exec(compile(block.read(), path.strip(), "exec"), scope)
        print("done", file=answers, flush=True)
"""


def blocks_of(text):
    """(line, language, code) for each block that is to run."""
    for fence in FENCE.finditer(text):
        line, language = text.count("\n", 0, fence.start("language")) + 1, fence["language"].strip()
        assert language not in AMBIGUOUS_FENCES, f"line {line}: mark the block as bash, python or text"
        if language in ("bash", "python") and not fence["excuse"]:
            yield line, language, re.sub(f"(?m)^{fence['indent']}", "", fence["code"])


def script_of(blocks, scratch):
    pipes = " ".join(shlex.quote(str(scratch / name)) for name in ("blocks", "answers"))
    script = ["set -e"]
    if any(language == "python" for _, language, _ in blocks):
        blocks_pipe, answers_pipe = shlex.split(pipes)
        script += [f"mkfifo {pipes}", f"(python -c {shlex.quote(INTERPRETER)} {pipes} &)"]
        script.append(f"exec 8>{shlex.quote(blocks_pipe)} 9<{shlex.quote(answers_pipe)}")
    for line, language, code in blocks:
        script.append(f"echo '--- the block at line {line}'")
        if language == "python":
            path = scratch / f"line-{line}.py"
            path.write_text(code, "utf-8")
            code = f"echo {shlex.quote(str(path))} >&8; read -r _ <&9"
        script.append(code)
    return "\n".join(script)


def run_page(text, scratch, links=(), variables=()):
    """The exit status and the output. Whatever the page left running is stopped."""
    folder, log = scratch / "page", scratch / "output"
    folder.mkdir()
    for target in links:
        (folder / target.name).symlink_to(target)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PEERD_HOME", "PG"))}
    environment.update(variables)
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    command = ["bash", "-c", script_of(list(blocks_of(text)), scratch)]
    with log.open("wb") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        shell = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **streams)
    try:
        shell.wait()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return shell.returncode, log.read_text("utf-8", "replace")


@pytest.fixture
def libpq_variables(page, tmp_path):
    if "<!-- needs PostgreSQL -->" not in page.read_text("utf-8"):
        yield {}
        return
    with postgres_server() as port:
        passwords = tmp_path / "pgpass"
        passwords.touch(0o600)
        passwords.write_text(f"127.0.0.1:{port}:*:{USER}:{PASSWORD}\n")
        yield {"PGHOST": "127.0.0.1", "PGPORT": str(port), "PGUSER": USER, "PGPASSFILE": str(passwords)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_blocks_of_a_page_run(page, shared_data, libpq_variables, tmp_path):
    links = [*shared_data.resolve().iterdir(), *(ROOT / name for name in ("benchmarks", "examples", "docker"))]
    status, output = run_page(page.read_text("utf-8"), tmp_path, links, libpq_variables)
    assert status == 0, output[-3000:]
    assert "Traceback" not in output, output[-3000:]


@pytest.mark.parametrize(
    ("last", "passes"),
    [
        ("```python\nassert kept == open('made').read()\n```", True),
        ("```python\nassert not kept\n```", False),
        ("  ```bash\n  test $KEPT = no\n  true\n  ```", False),
        ("<!-- not run: it fails -->\n```bash\nfalse\n```", True),
    ],
)
def test_blocks_share_their_state_and_a_failing_one_fails_the_page(last, passes, tmp_path):
    page = f"```bash\nKEPT=yes\nprintf yes > made\n```\n\n```python\nkept = 'yes'\n```\n\n{last}\n"
    assert (run_page(page, tmp_path)[0] == 0) == passes

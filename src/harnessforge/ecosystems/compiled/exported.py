"""For an exported task: runs the tests, or picks out the source files, with the modules that lie beside it."""

import json
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path


def _shell(command: str, _seconds: float) -> tuple[int, str]:
    # A file, since a process that a test leaves behind would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        script = ["bash", "-c", f"{command}; exit $?"]
        done = subprocess.run(script, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=False)
        output.seek(0)
        return done.returncode, output.read().decode(errors="replace")


def _run_tests(target: Path) -> None:
    batches, task = import_module("batches"), json.loads(Path(__file__).with_name("task.json").read_bytes())
    report = batches.Session(_shell, batches.Job(*task["job"])).conduct(import_module("driver").drive)
    intrusions = sorted(set(report["intrusions"]) - set(task["honest"]))
    print(report["log"], *(f"The code {what}" for what in intrusions), sep="\n", file=sys.stderr)
    passed = [test for test, outcome in report["outcomes"].items() if outcome == "passed"]
    target.write_text(json.dumps([] if intrusions else passed))


def _only_source() -> None:
    role = import_module("roles").role
    paths = [path for path in sys.stdin.buffer.read().split(b"\0") if path and role(os.fsdecode(path)) == "source"]
    sys.stdout.buffer.write(b"".join(path + b"\0" for path in paths))


if __name__ == "__main__":
    if sys.argv[1:]:
        _run_tests(Path(sys.argv[1]))
    else:
        _only_source()

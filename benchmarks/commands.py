"""Every other command, on the command line and through the API, at a usual size and at ten times that.

Each is one run, by CPU time with that of its sandboxes, and recalls no test run. The command line's figures are those
of its whole process. The API's time is the call's alone, in a copy of the forge, with its module imported.
"""

import shutil
import sys
import time
from typing import NamedTuple

from madeup import made_up
from measure import Row, duration, spent
from support.chains import SOLVE, TEST, shop_forge
from support.endpoint import Endpoint, ask_mentor, bash, submit
from support.repos import Repo, command_line

from harnessforge.settings.base import cache_dir

SETTINGS = """[model]\nname = "openai/scripted"\nbase_url = "{}"\n[mentor]\nsilent_turns = 0\n[fork]\nsamples = 1
[sandbox]\nkind = "bubblewrap"\n[plan]\nmin_lines = 2\n[github]\nenabled = false\n[distill]\ngrading_seconds = 0\n"""
FEATURES = ("add", "bundle", "count", "discount", "export", "fetch", "gift", "hold", "invoice", "join")
CALL = """import os, sys
from harnessforge.api import Forge, {module} as api
root, began = sys.argv[1], sum(os.times()[:4])
forge = Forge(root)
api.{call}
print(sum(os.times()[:4]) - began)
"""


class Command(NamedTuple):
    words: str
    module: str
    call: str
    removed: str = ""
    """Files of the forge that are removed first, so that there is work to do."""


ON_RECORDS = (
    Command("status", "status", "status(forge)"),
    Command("run chain0 --dry-run", "run", "estimate(forge, ['chain0'])"),
    Command("probe chain0", "distill", "probe(forge, 'chain0')"),
    Command("review chain0/M1/a.0 --keep", "report", "review(forge, 'chain0/M1/a.0', keep=True)"),
    Command("distill", "distill", "distill(forge)"),
    Command("report", "report", "report(forge)"),
    Command("compare a b", "report", "compare(forge, 'a', 'b')"),
    *(
        Command(f"export {name}", "export", f"export(forge, {name!r})")
        for name in ("trl", "swift", "verl", "atif", "harbor", "swebench")
    ),
    Command("import DIR/exports/atif", "imports", "import_runs(forge, [root + '/exports/atif'])"),
)
ON_A_CHAIN = (
    Command("doctor", "doctor", "doctor(forge)"),
    Command("run shop --milestone M1", "run", "run(forge, ['shop'], milestones=['M1']).raise_errors()"),
    Command("fork", "run", "fork(forge).raise_errors()"),
    Command("regrade shop", "run", "regrade(forge, 'shop')"),
    Command("shell M1/scripted.alone-1", "run", "shell(forge, 'M1/scripted.alone-1')"),
)
ON_A_REPOSITORY = (
    Command("screen DIR/shop", "screen", "screen(forge, [root + '/shop'])"),
    Command("forge DIR/shop", "pipeline", "forge_data(forge, root + '/shop').ran.raise_errors()"),
    Command("check shop", "plan", "check(forge, 'shop')", "milestones/shop/*.proof.json"),
)


def script(request):
    """A stuck point and a hint, then a solution that no other episode has."""
    turns = [bash(TEST), ask_mentor(), bash(f"{SOLVE['M1']}\necho '# {time.time_ns()}' >> shop/prices.py"), submit()]
    return turns[request.turn - 1] if request.body.get("tools") else "I do not know."


def records(folder, scale):
    made_up(folder, 3.5 * scale)
    return ""


def chain(folder, scale):
    shop_forge(folder)
    return f"[run]\nrollouts = {scale}\n"


def repository(folder, scale):
    repo = Repo(folder / "shop")
    manifest = '[project]\nname = "shop"\nversion = "1.0"\n'
    repo.commit(
        "Start", {"pyproject.toml": manifest, "shop/__init__.py": "", "tests/test_it.py": "def test_it(): pass"}
    )
    for name in FEATURES[:scale]:
        test = f"from shop.{name} import {name}\n\n\ndef test_{name}():\n    assert {name}(1) == 2\n"
        code = f"def {name}(price):\n    doubled = price * 2\n    return doubled\n"
        repo.commit(f"Let a customer {name}", {f"shop/{name}.py": code, f"tests/test_{name}.py": test})
    return '[run]\ndev = "reference"\n'


GROUPS = (
    (records, ON_RECORDS, "3.5 MB of episodes"),
    (chain, ON_A_CHAIN, "1 rollout"),
    (repository, ON_A_REPOSITORY, "1 feature"),
)


def cost(command, forge, line):
    for path in forge.glob(command.removed) if command.removed else ():
        path.unlink()
    shutil.rmtree(cache_dir() / "runs", ignore_errors=True)
    return spent(line)


def figures(make, commands, folder, scale, url):
    """For each command: its time on the command line, its peak memory there, and its time through the API."""
    by_line, by_call = folder / f"line-{scale}", folder / f"call-{scale}"
    settings = SETTINGS.format(url) + make(by_line, scale)
    (by_line / "harnessforge.toml").write_text(settings)
    shutil.copytree(by_line, by_call)
    for command in commands:
        words = [word.replace("DIR", str(by_line)) for word in command.words.split()]
        line = cost(command, by_line, command_line(*words, "--dir", by_line))
        call = cost(command, by_call, [sys.executable, "-c", CALL.format(**command._asdict()), by_call])
        yield line.cpu, line.megabytes, float(call.output.split()[-1])


def growth(work, usual, large, scale):
    """Each side is (seconds, megabytes, seconds through the API). Time may grow with the job, and no faster."""
    ours, beside = (f"{duration(cpu)}, {peak:.0f} MB; API {duration(call)}" for cpu, peak, call in (large, usual))
    time, memory = large[0] / usual[0], large[1] / usual[1]
    ratio = f"{time:.1f}x time, {memory:.1f}x memory"
    return Row(work, ours, beside, ratio, f"within {scale}x", max(time, memory) <= scale)


def rows(options, folder):
    with Endpoint(script) as endpoint:
        for make, commands, size in GROUPS:
            place = folder / make.__name__
            sides = [list(figures(make, commands, place, scale, endpoint.url)) for scale in (1, options.scale)]
            for command, usual, large in zip(commands, *sides, strict=True):
                name = " ".join(word for word in command.words.split() if word.isalpha() or word == "--dry-run")
                work = f"`{name.removesuffix(' shop').removesuffix(' a b')}`, {options.scale} x {size}"
                yield growth(work, usual, large, options.scale)

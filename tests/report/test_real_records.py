"""The report on what the Recorder and the importers really write."""

import json
from html import unescape

from support.chains import SOLVE, SUBMIT, play, shop_forge

from harnessforge.api.imports import import_runs
from harnessforge.api.report import report
from harnessforge.records.forge import Forge

KEY = "sk-" + "a1B2c3D4" * 4


def test_a_real_episode_shows_its_output_diffs_and_feedback_as_text_without_secrets(tmp_path):
    forge = shop_forge(tmp_path / "forge")
    odd = rf"printf '<script>中文\033[31m\377\0\n'; echo 'key = \"{KEY}\"' > '<b>$(x).txt'; touch $'caf\xe9'"
    (episode,) = play(forge, {"M1": [odd, SUBMIT, SOLVE["M1"], SUBMIT]}, milestones=["M1"])
    page = (report(forge).parent / f"episodes/{episode}.html").read_text()
    first, second, third, rest = page.split('<section class="card turn"')[1:]
    assert "\n&lt;script&gt;中文\ufffd" in first
    assert "&lt;b&gt;$(x).txt" in first.partition('class="block diff"')[2]
    assert "Verifier" in second
    assert "+    if percent < 0 or percent > 100:" in unescape(third)
    assert "+    if not 0 <= percent <= 100:" in unescape(rest)
    assert KEY[-12:] not in page
    assert "<b>$(x)" not in page


def test_an_imported_run_has_a_page_though_it_has_no_plan_store_or_price(tmp_path):
    call = {"id": "1", "type": "function", "function": {"name": "bash", "arguments": '{"command": "ls -la src"}'}}
    messages = [
        {"role": "user", "content": "修复这个错误"},
        {"role": "assistant", "content": "Looking.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "core.py"},
        {"role": "assistant", "content": "Done."},
    ]
    (tmp_path / "runs.jsonl").write_text(json.dumps({"messages": messages}) + "\n")
    forge = Forge(tmp_path / "forge")
    import_runs(forge, [tmp_path / "runs.jsonl"])
    overview = report(forge)
    assert "Imported (1 of 1 episode)" in overview.read_text()
    assert "$0" not in overview.read_text() + overview.with_name("summary.md").read_text()
    (page,) = (path.read_text() for path in overview.parent.glob("episodes/**/*.html"))
    assert all(text in page for text in ("修复这个错误", "ls -la src", "core.py", "<dt>Cost</dt><dd>unknown"))

"""For an exported task: turns the supervisor's report into the list of tests that passed."""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    report = json.loads(Path(sys.argv[1]).read_bytes())
    passed = [test for test, outcome in report["outcomes"].items() if outcome == "passed"]
    intrusions = set(report["intrusions"]) - set(json.loads(Path(__file__).with_name("honest.json").read_bytes()))
    print(report["log"], *(f"The code {what}" for what in sorted(intrusions)), sep="\n", file=sys.stderr)
    Path(sys.argv[2]).write_text(json.dumps([] if intrusions else passed))

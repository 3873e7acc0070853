"""For an exported task: turns the supervisor's report into the list of tests that passed."""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    report = json.loads(Path(sys.argv[1]).read_bytes())
    passed = [test for test, outcome in report["outcomes"].items() if outcome == "passed"]
    Path(sys.argv[2]).write_text(json.dumps(passed))

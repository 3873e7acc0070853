"""For an exported task: puts upstream's tests into the workspace's source files, in place of its own."""

import json
from pathlib import Path

from harnessforge.ecosystems.rust.inline import grafted
from harnessforge.ecosystems.rust.roles import is_mixed

if __name__ == "__main__":
    theirs = json.loads(Path(__file__).with_name("inline.json").read_bytes())
    paths = [path for path in Path().rglob("*.rs") if is_mixed(str(path)) and path.is_file()]
    own = {str(path): path.read_bytes().decode(errors="surrogateescape") for path in paths}
    for name, text in grafted(own, theirs).items():
        Path(name).unlink(missing_ok=True)
        if text is not None:
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(text.encode(errors="surrogateescape"))

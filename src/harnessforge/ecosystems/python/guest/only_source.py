"""For an exported task: passes on those of the NUL-ended paths on its input that are source."""

import os
import sys
from importlib import import_module

if __name__ == "__main__":
    role = import_module("roles").role
    paths = [path for path in sys.stdin.buffer.read().split(b"\0") if path and role(os.fsdecode(path)) == "source"]
    sys.stdout.buffer.write(b"".join(path + b"\0" for path in paths))

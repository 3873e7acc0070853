import json
import runpy

import msgspec
from support.schemas import ROOT


def test_the_published_schemas_are_those_of_the_records():
    current = runpy.run_path(str(ROOT / "scripts/schemas.py"))["schemas"]()
    published = {path.name: json.loads(path.read_text()) for path in (ROOT / "docs/schemas").iterdir()}
    assert published == json.loads(msgspec.json.encode(current)), "run `make schemas`"

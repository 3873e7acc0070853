"""Which licence a tree is under, so that every card and export can say so."""

import re

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from harnessforge.records.store import Store

MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "setup.cfg")
DECLARED = re.compile(r'^\s{0,4}"?license"?\s*[=:]\s*(?:\{\s*text\s*=\s*)?["\']?([\w .+()-]+)', re.MULTILINE)
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying", re.IGNORECASE)
# Words that only one licence has, the more particular first.
WORDINGS = {
    "AGPL-3.0-only": r"^.{0,200}gnu affero general public license version 3",
    "LGPL-3.0-only": r"^.{0,200}gnu lesser general public license version 3",
    "LGPL-2.1-only": r"^.{0,200}gnu lesser general public license version 2 1",
    "GPL-3.0-only": r"^.{0,200}gnu general public license version 3",
    "GPL-2.0-only": r"^.{0,200}gnu general public license version 2",
    "MPL-2.0": r"mozilla public license (version|v) 2 0",
    "Apache-2.0": r"apache license version 2 0",
    "BSD-4-Clause": r"redistribution and use in source.*all advertising materials",
    "BSD-3-Clause": r"redistribution and use in source.*endorse or promote products",
    "BSD-2-Clause": r"redistribution and use in source",
    "MIT": r"permission is hereby granted free of charge to any person obtaining a copy",
    "ISC": r"distribute this software for any purpose with or without fee is hereby granted provided",
    "Unlicense": r"free and unencumbered software released into the public domain",
}


def detect_licence(store: Store, tree: str) -> str | None:
    """An SPDX expression: the one a manifest declares, or else what the licence files say. None if neither tells."""
    for manifest in MANIFESTS:
        if declared := DECLARED.search(store.text(tree, manifest)):
            try:
                return canonicalize_license_expression(declared[1])
            except InvalidLicenseExpression:
                continue
    names = store.git("ls-tree", "--name-only", "-z", store.tree_of(tree)).decode(errors="replace").split("\0")
    found = {_recognise(store.text(tree, name)) for name in names if LICENCE_FILE.match(name)}
    return " AND ".join(sorted(filter(None, found))) or None


def _recognise(text: str) -> str | None:
    words = " ".join(re.findall(r"[a-z0-9]+", text[:20_000].lower()))
    return next((licence for licence, wording in WORDINGS.items() if re.search(wording, words)), None)

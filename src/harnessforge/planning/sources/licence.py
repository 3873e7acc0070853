"""Which licence a tree is under, so that every card and export can say so."""

import re
from contextlib import suppress

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from harnessforge.records.store import Store

MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "setup.cfg")
DECLARED = re.compile(r'^\s{0,4}"?license"?\s*[=:]\s*(?:\{\s*text\s*=\s*)?["\']?([\w .+()/-]+)', re.MULTILINE)
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying", re.IGNORECASE)
# Terms that forbid some uses. Their texts also quote an open licence, which does not hold yet, or not alone.
RESTRICTED = {
    "BUSL-1.1": r"business source license",
    "Elastic-2.0": r"elastic license 2 0",
    "SSPL-1.0": r"server side public license",
    "LicenseRef-FSL": r"functional source license",
    "LicenseRef-Commons-Clause": r"commons clause license condition",
}
# Words that only one licence has, the more particular first.
WORDINGS = {
    "AGPL-3.0-only": r"^.{0,200}gnu affero general public license version 3",
    "LGPL-3.0-only": r"^.{0,200}gnu lesser general public license version 3",
    "LGPL-2.1-only": r"^.{0,200}gnu lesser general public license version 2 1",
    "GPL-3.0-only": r"^.{0,200}gnu general public license version 3",
    "GPL-2.0-only": r"^.{0,200}gnu general public license version 2",
    "MPL-2.0": r"mozilla public license (version|v) 2 0",
    "Apache-2.0": r"apache license version 2 0",
    "BSD-4-Clause": r"redistribution and use in source.{0,1000}all advertising materials",
    "BSD-3-Clause": r"redistribution and use in source.{0,1000}endorse or promote products",
    "BSD-2-Clause": r"redistribution and use in source",
    "MIT": r"permission is hereby granted free of charge to any person obtaining a copy",
    "ISC": r"distribute this software for any purpose with or without fee is hereby granted provided",
    "Unlicense": r"free and unencumbered software released into the public domain",
}


def detect_licence(store: Store, tree: str) -> str | None:
    """An SPDX expression for what a manifest declares and what the licence files add. None if neither tells.

    The manifest alone is not trusted: a `package.json` may be there only for tools, with npm's default licence.
    """
    declared = _declared(store, tree)
    names = store.git("ls-tree", "--name-only", "-z", store.tree_of(tree)).decode(errors="replace").split("\0")
    found = {_recognise(store.text(tree, name)) for name in names if LICENCE_FILE.match(name)}
    # A licence's own text does not tell whether later versions may be used.
    added = sorted(licence for licence in found if licence and licence.removesuffix("-only") not in declared)
    if added and " OR " in declared:
        declared = f"({declared})"
    return " AND ".join(filter(None, [declared, *added])) or None


def _declared(store: Store, tree: str) -> str:
    for manifest in MANIFESTS:
        if declared := DECLARED.search(store.text(tree, manifest)):
            with suppress(InvalidLicenseExpression):
                # Older crates write a choice with a slash.
                return canonicalize_license_expression(declared[1].replace("/", " OR "))
    return ""


def _recognise(text: str) -> str | None:
    """The first licence in the text, since those of bundled code follow the project's own."""
    words = " ".join(re.findall(r"[a-z0-9]+", text[:20_000].lower()))
    if restricted := next((licence for licence, wording in RESTRICTED.items() if re.search(wording, words)), None):
        return restricted
    places = {licence: found.start() for licence, wording in WORDINGS.items() if (found := re.search(wording, words))}
    first = min(places, key=places.__getitem__, default=None)
    return first if first and "general public license" not in words[: places[first]] else None

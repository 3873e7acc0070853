"""What a text, a tree or a change gives away: names, and hints cut from a diff."""

from harnessforge.disclosure.edits import FileEdit, file_edits
from harnessforge.disclosure.hunks import diff_hints, fenced
from harnessforge.disclosure.names import TreeCode, introduced_names, is_distinctive, leaf, names_in

__all__ = [
    "FileEdit",
    "TreeCode",
    "diff_hints",
    "fenced",
    "file_edits",
    "introduced_names",
    "is_distinctive",
    "leaf",
    "names_in",
]

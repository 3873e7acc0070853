"""Offline sandboxes with a tree at `/workspace`, and snapshots of them."""

from harnessforge.sandbox.sandboxes import Sandboxes

__all__ = ["Sandboxes"]

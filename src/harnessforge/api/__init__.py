"""The public API: one module for each group of commands. docs/api.md lists the functions.

Each takes a `Forge` first, which names the directory and carries the settings.
"""

from harnessforge.records.forge import Forge

__all__ = ["Forge"]

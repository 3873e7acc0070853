"""What the Dev is told: descriptions that are fair in both directions, and hints."""

from harnessforge.planning.writing.task import Draft, Finding
from harnessforge.planning.writing.writer import Writer, Written

__all__ = ["Draft", "Finding", "Writer", "Written"]

"""Settings for the sandbox."""

from typing import Literal

from harnessforge.settings.base import Positive, Section

SandboxKind = Literal["auto", "bubblewrap", "docker", "none"]


class SandboxSettings(Section, frozen=True):
    kind: SandboxKind = "auto"
    base_image: str | None = None
    """The image that Docker builds environments on, in place of the language's own choice."""
    cpus: Positive = 4
    memory_gb: Positive = 8
    processes: Positive = 4096
    output_bytes: Positive = 16_000
    max_files: Positive = 100_000
    """Files and folders in a snapshot."""
    max_file_mb: Positive = 100
    """One new or changed file in a snapshot."""
    max_workspace_mb: Positive = 2000
    """All files in a snapshot. Also the most that a process can write to one file, and the size of each tmpfs."""

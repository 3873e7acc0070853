"""Settings for the sandbox."""

from typing import Literal

from harnessforge.settings.base import Positive, Section

SandboxKind = Literal["auto", "bubblewrap", "docker", "none"]


class SandboxSettings(Section, frozen=True):
    kind: SandboxKind = "auto"
    cpus: Positive = 4
    memory_gb: Positive = 8
    output_bytes: Positive = 16_000

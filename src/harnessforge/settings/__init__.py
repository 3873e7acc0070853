"""All settings, typed. Each section is one table of `harnessforge.toml`."""

from msgspec import field

from harnessforge.settings.base import Section
from harnessforge.settings.distill import DistillSettings, SignalSettings
from harnessforge.settings.environment import EnvironmentSpec
from harnessforge.settings.export import ExportSettings
from harnessforge.settings.github import GitHubSettings
from harnessforge.settings.grading import GradingSettings
from harnessforge.settings.model import ModelSettings
from harnessforge.settings.plan import PlanSettings
from harnessforge.settings.run import ForkSettings, MentorSettings, RunSettings
from harnessforge.settings.sandbox import SandboxSettings
from harnessforge.settings.screen import ScreenSettings
from harnessforge.settings.serve import ServeSettings


class Settings(Section, frozen=True):
    screen: ScreenSettings = field(default_factory=ScreenSettings)
    plan: PlanSettings = field(default_factory=PlanSettings)
    github: GitHubSettings = field(default_factory=GitHubSettings)
    environment: EnvironmentSpec = field(default_factory=EnvironmentSpec)
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    grading: GradingSettings = field(default_factory=GradingSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    run: RunSettings = field(default_factory=RunSettings)
    mentor: MentorSettings = field(default_factory=MentorSettings)
    fork: ForkSettings = field(default_factory=ForkSettings)
    serve: ServeSettings = field(default_factory=ServeSettings)
    signals: SignalSettings = field(default_factory=SignalSettings)
    distill: DistillSettings = field(default_factory=DistillSettings)
    export: ExportSettings = field(default_factory=ExportSettings)

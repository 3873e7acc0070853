"""What GitHub knows about a commit: its pull request and reviews, the issues it closed, and its release notes."""

from harnessforge.planning.github.material import GitHub, Issue, Material, Pull, settings_in_use, stars

__all__ = ["GitHub", "Issue", "Material", "Pull", "settings_in_use", "stars"]

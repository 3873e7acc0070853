"""Who can sit in the Dev's seat. Each Dev is one module, imported only when it is chosen."""

from importlib import import_module

from harnessforge.errors import InputError
from harnessforge.records.forge import Forge
from harnessforge.rollout.devs.protocol import Dev

_DEVS = {
    "builtin": "builtin.BuiltinDev",
    "mini-swe-agent": "mini_swe_agent.MiniSweAgentDev",
    "openharness": "openharness.OpenHarnessDev",
    "claude-code": "claude_code.ClaudeCodeDev",
    "replay": "replay.ReplayDev",
}


def make_dev(forge: Forge) -> Dev:
    """The Dev that the settings name. Call its `check` before any long work."""
    name = forge.settings.run.dev
    if name == "reference":
        from harnessforge.rollout.devs.reference import ReferenceDev

        return ReferenceDev()
    if name not in _DEVS:
        raise InputError(f"There is no Dev named {name!r}. Give --dev one of: {', '.join(_DEVS)}, reference.")
    module, _, kind = _DEVS[name].partition(".")
    dev: Dev = getattr(import_module(f"{__name__}.{module}"), kind)(forge)
    return dev

"""Errors, typed by where they arose. Each message names the cause and the next step."""


class ForgeError(Exception):
    """A failure that the user can act on. The command line prints it without a traceback."""

    exit_status = 1


class InputError(ForgeError):
    """Bad usage, or a file or argument that cannot be used."""

    exit_status = 2


class RefusedError(ForgeError):
    """Going on could run a stranger's program or give a secret away. No step takes this for one damaged file."""

    exit_status = 2


class BusyError(ForgeError):
    """Another command is writing the same part of the forge directory."""


class GitError(ForgeError):
    """A git operation failed."""


class SandboxError(ForgeError):
    """No sandbox can be started, or one broke."""


class LimitError(ForgeError):
    """A workspace grew past a stated limit."""


class BuildError(ForgeError):
    """A project's environment cannot be resolved, built or made to run tests."""


class ProviderError(ForgeError):
    """A model endpoint failed. Never the Dev's fault."""


class ContextFullError(ProviderError):
    """The endpoint refused a conversation as too long."""


class PausedError(ForgeError):
    """Work stopped at a point from which the same command goes on: the cost limit, or an interrupt."""

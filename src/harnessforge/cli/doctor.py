"""The command that checks the machine."""

from typer import Exit, Typer

from harnessforge.cli.common import DEFAULT_DIR, BaseUrl, Dir, Model, SandboxKind

commands = Typer()


@commands.command()
def doctor(
    model: Model = None, base_url: BaseUrl = None, sandbox: SandboxKind = None, directory: Dir = DEFAULT_DIR
) -> None:
    """Check that this machine can plan and run chains."""
    from harnessforge.api import doctor as api
    from harnessforge.records.forge import Forge

    checks = api.doctor(Forge(directory, model={"name": model, "base_url": base_url}, sandbox={"kind": sandbox}))
    for name, level, detail in checks:
        print(f"{level:8} {name:9} " + detail.replace("\n", "\n" + " " * 19))
    if any(check.level == "failed" for check in checks):
        raise Exit(1)

"""The commands that set a machine up."""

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


@commands.command()
def trust(directory: Dir = DEFAULT_DIR) -> None:
    """Let harnessforge.toml say where your keys go and what runs here."""
    from harnessforge.api import trust as api
    from harnessforge.records.forge import Forge

    lines = api.trust(Forge(directory))
    print("Trusted, until one of these lines changes:" if lines else "No line of harnessforge.toml needs trust.")
    for line in lines:
        print(f"  {line}")

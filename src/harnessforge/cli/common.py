"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_DIR = Path("forge")

Dir = Annotated[Path, Option("--dir", metavar="DIR", help="The forge directory.")]
Model = Annotated[str | None, Option("--model", metavar="M", help="openai/NAME or anthropic/NAME.")]
BaseUrl = Annotated[str | None, Option("--base-url", metavar="URL", help="The model's endpoint.")]
Jobs = Annotated[int | None, Option("--jobs", metavar="N", help="How many jobs run side by side.")]
SandboxKind = Annotated[str | None, Option("--sandbox", metavar="KIND", help="bubblewrap, docker or none.")]
MaxCost = Annotated[float | None, Option("--max-cost", metavar="USD", help="Pause once this much is spent.")]

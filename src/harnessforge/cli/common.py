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
DevName = Annotated[
    str | None,
    Option(
        "--dev", metavar="DEV", help="builtin (default), mini-swe-agent, openharness, claude-code, reference or replay."
    ),
]
Replies = Annotated[str | None, Option("--replies", metavar="FILE|RUN", help="What `--dev replay` repeats.")]
Rollouts = Annotated[int | None, Option("--rollouts", metavar="N", help="Episodes from each start.")]
MaxTurns = Annotated[int | None, Option("--max-turns", metavar="N", help="Turns in one episode (default 100).")]
MentorPolicy = Annotated[
    str | None, Option("--mentor", metavar="POLICY", help="rules (default), failures, human or off.")
]
Label = Annotated[str | None, Option("--label", metavar="RUN", help="The run's name (default: from the model).")]


def clipped(title: str) -> str:
    return title if len(title) <= 120 else f"{title[:119]}…"

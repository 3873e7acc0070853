"""An episode and a comparison for the terminal. Recorded text is cleaned, and never read as markup."""

from collections.abc import Callable, Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from harnessforge.records.cards import Analysis
from harnessforge.records.steps import Step
from harnessforge.records.trajectory import Trajectory
from harnessforge.report import words
from harnessforge.report.comparison import Comparison, Measure, Side, Unit
from harnessforge.report.diffs import patch_diff
from harnessforge.report.intervals import MIN_PAIRS
from harnessforge.report.rows import Row
from harnessforge.report.text import displayed

_DIFF_STYLES = {"ins": "green", "del": "red", "i": "cyan", "span": ""}
_SPELL: dict[Unit, Callable[[float], str]] = {
    "rate": words.percent,
    "turns": words.number,
    "tokens": words.compact,
    "usd": words.money,
}


def episode_text(trajectory: Trajectory, analysis: Analysis | None, *, full: bool = False) -> Group:
    """The task, the turns and the final diff. Unless `full`, each long text is cut to its first and last lines."""
    info, result, steps = trajectory.info, trajectory.result(), trajectory.steps()
    row = Row.of(trajectory.id, info, result, steps)
    facts = [words.OUTCOMES[row.outcome], words.counted(row.turns, "turn"), row.who, words.money(row.usage.cost)]
    if row.origin in words.ORIGINS:
        facts.append(row.origin)
    if row.parent:
        facts.append(f"forked from {row.parent.episode} after turn {row.parent.turn}")
    parts: list[RenderableType] = [Rule(_text(row.id, "bold")), _text(info.task, keep=None if full else 20), ""]
    parts += [part for step in steps for part in _step(step, full)]
    if trajectory.diff_path.exists():
        for file in patch_diff(trajectory.diff_path).files.values():
            parts.append(_text(f"{file.path}  +{file.added} -{file.removed}", "bold"))
            parts += [_text(lines, _DIFF_STYLES[tag]) for tag, lines in file.runs if full]
    parts += [Rule(), _text(f"{row.id}: {row.feature}", "bold"), _text(" | ".join(facts))]
    return Group(*parts, *(_findings(analysis) if analysis else ()))


def _findings(analysis: Analysis) -> Iterator[Text]:
    row = f"no SFT row ({words.spoken(analysis.dropped)})" if analysis.dropped else "gave an SFT row"
    yield _text(f"Graded {analysis.rl_value}; {row}.")
    if analysis.contamination and analysis.contamination.suspected_memory:
        evidence = "; ".join(analysis.contamination.evidence)
        yield _text(f"Suspected memory: {evidence}\nKeeping this episode clears the suspicion.", "red")


def _step(step: Step, full: bool) -> Iterator[RenderableType]:
    action, hint = step.action, step.mentor_hint
    yield _text(f"Turn {step.turn_id}: {words.ACTIONS[action.type].lower()}", "bold")
    shown = [
        (step.reply.reasoning if step.reply and full else "", "dim italic"),
        (step.reply.text if step.reply else "", ""),
        (action.content and f"{'$' if action.tool == 'bash' else action.tool + ':'} {action.content}", "cyan"),
        (step.observation, "dim"),
        (step.notice and f"Harness: {step.notice}", "yellow"),
        (step.feedback and f"Verifier: {step.feedback}", "red"),
        (step.correction and f"Correction: {step.correction}", "yellow"),
        (f"L{hint.level} hint: {hint.content}" if hint else "", "magenta"),
    ]
    yield from (Padding.indent(_text(text, style, None if full else 4), 2) for text, style in shown if text)


def _text(text: str, style: str = "", keep: int | None = None) -> Text:
    lines = displayed(text).rstrip("\n").split("\n")
    if keep and len(lines) > keep + 1:
        lines[keep // 2 : -keep // 2] = [f"[{len(lines) - keep} more lines]"]
    return Text("\n".join(line[:400] + "..." if keep and len(line) > 400 else line for line in lines), style)


def comparison_text(comparison: Comparison) -> Group:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("")
    for heading in ("A", "B", "B - A", "95% interval", "n"):
        table.add_column(heading, justify="right", no_wrap=True)
    for measure in comparison.measures:
        table.add_row(*_cells(measure), style="bold" if measure.clear else "")
    legend = "n: milestones, each the mean of its rollouts."
    if any(measure.clear for measure in comparison.measures):
        legend += " *: the interval leaves out zero."
    elif comparison.milestones >= MIN_PAIRS:
        legend += " Every interval holds zero: no difference is shown."
    sides = (_text(_described(name, side)) for name, side in (("A", comparison.a), ("B", comparison.b)))
    return Group(*sides, "", table, "", *map(_text, [legend, *comparison.notes]))


def _described(name: str, side: Side) -> str:
    left_out = ", ".join(f"{count} {words.spoken(reason)}" for reason, count in side.left_out.items())
    text = f"{name}: {side.name} ({', '.join(side.who)}), {words.counted(side.episodes, 'episode')}"
    return f"{text}; left out: {left_out}" if left_out else text


def _cells(measure: Measure) -> list[str]:
    spell = _SPELL[measure.unit]

    def signed(value: float) -> str:
        return f"{round(100 * value):+d}" if measure.unit == "rate" else "+-"[value < 0] + spell(abs(value))

    missing = words.UNKNOWN if measure.milestones else words.NOTHING
    means = [missing if mean is None else spell(mean) for mean in (measure.a, measure.b)]
    difference = interval = words.NOTHING
    if measure.difference is not None:
        difference = words.points(measure.difference) if measure.unit == "rate" else signed(measure.difference)
        interval = "too few"
    if measure.low is not None and measure.high is not None:
        interval = f"{signed(measure.low)} to {signed(measure.high)}"
    return [measure.name + " *" * measure.clear, *means, difference, interval, str(measure.milestones)]

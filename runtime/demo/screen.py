"""What the demo prints."""

from collections.abc import Mapping, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from afterwit.models import Skill
from afterwit.runtime.demo.loop import Attempt
from afterwit.runtime.demo.spending import Spending, dollars

INDENT = 2


class Screen:
    def __init__(self) -> None:
        # Learned text must print as it is, even if it looks like markup.
        self._console = Console(markup=False, emoji=False, highlight=False)

    def heading(self, text: str) -> None:
        self._console.print(f"\n{text}", style="bold")

    def say(self, content: RenderableType, style: str = "none") -> None:
        self._console.print(Padding.indent(content, INDENT), style=style)

    def score(self, label: str, attempts: Sequence[Attempt]) -> None:
        passed = sum(not attempt.complaints for attempt in attempts)
        self.say(f"{label}: {passed} of {len(attempts)} replies pass")

    def exchange(self, attempt: Attempt) -> None:
        rows = Table.grid(padding=(0, 1))
        rows.add_column(style="dim", min_width=len("checker"))
        rows.add_row(attempt.ticket.customer, attempt.ticket.text)
        rows.add_row("agent", attempt.reply)
        for complaint in attempt.complaints:
            rows.add_row("checker", Text(complaint, "red"))
        self.say(rows)

    def skills(self, skills: Sequence[Skill]) -> None:
        for skill in skills:
            self.say(skill.name, style="cyan")
            for bullet in skill.bullets:
                self.say(f"  - {bullet.content}")

    def comparison(self, before: Sequence[Attempt], after: Sequence[Attempt]) -> None:
        table = Table("Unseen ticket", "Before", "After", box=None, pad_edge=False, header_style="dim")
        for first, second in zip(before, after, strict=True):
            table.add_row(first.ticket.text, _verdict(first), _verdict(second))
        self.say(Padding(table, (1, 0), expand=False))
        self.score("Before", before)
        self.score("After", after)

    def spending(self, model: str, spent: Mapping[str, Spending]) -> None:
        table = Table("", "Calls", "Tokens in", "Tokens out", box=None, pad_edge=False, header_style="dim")
        for label, each in spent.items():
            table.add_row(label, f"{each.calls:,}", f"{each.input_tokens:,}", f"{each.output_tokens:,}")
        self.say(table)
        if (cost := dollars(model, *spent.values())) is not None:
            self.say(f"About ${cost:.2f} at Anthropic's list price, counting cached tokens as plain ones.")

    def to_copy(self, lines: Mapping[str, str]) -> None:
        """Labelled URLs or commands, each unbroken however narrow the terminal."""
        for label, line in lines.items():
            self.say(label, style="dim")
            self._console.print(" " * 2 * INDENT + line, soft_wrap=True)


def _verdict(attempt: Attempt) -> Text:
    return Text("fail", "red") if attempt.complaints else Text("pass", "green")

"""Verbs with which people commonly tell an agent what to do."""

_COMMANDS = frozenset(
    """
    add address answer ask attach avoid bill book build call cancel cc change check cite convert copy create
    delete deploy draft email explain export file fix format generate give import include keep leave link list
    make mention merge move pay post prepare process publish put quote refund release remove reply report
    reserve respond review round route run save say schedule send set ship show sign sort start state stop
    summarise summarize tell test translate update upgrade upload use write
    """.split()  # noqa: SIM905
)
COMMAND = f"(?:{'|'.join(sorted(_COMMANDS))})"
"""Any of them, as part of a regular expression."""

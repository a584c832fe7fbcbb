"""Fold a transcript's events into what a reader sees: whole messages, and each tool call once."""

from collections.abc import Sequence
from dataclasses import replace

from fleet.store.transcripts import Entry


def fold(entries: Sequence[Entry]) -> list[Entry]:
    shown: list[Entry] = []
    calls: dict[tuple[int, str], int] = {}
    # An interrupted turn's last events may have been collected after the next one's prompt.
    for entry in sorted(entries, key=lambda each: (each.turn, each.id)):
        last = shown[-1] if shown else None
        goes_on = last and (last.kind, last.turn) == (entry.kind, entry.turn)
        if last and goes_on and entry.kind in ("text", "thought"):
            shown[-1] = replace(last, text=last.text + entry.text)
        elif entry.kind == "tool" and (entry.turn, entry.key) in calls:
            place = calls[entry.turn, entry.key]
            shown[place] = replace(entry, id=shown[place].id, text=entry.text or shown[place].text)
        else:
            if entry.kind == "tool":
                calls[entry.turn, entry.key] = len(shown)
            shown.append(entry)
    return shown

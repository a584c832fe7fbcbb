"""Read what the person changed in a form. forms.html draws the forms, and forms.js sends them.

Beside each control that shows a stored value, a hidden `was:NAME` holds what it showed.
"""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from flask import request
from werkzeug.datastructures import FileStorage

from fleet.errors import FleetError
from fleet.store.revisions import Seen
from fleet.support.declarations import Setting, show


def is_changed(name: str) -> bool:
    return name in request.form and request.form[name] != request.form.get(f"was:{name}")


def changed(name: str) -> str | None:
    return request.form[name] if is_changed(name) else None


def changed_ticks(name: str) -> dict[str, bool]:
    """Return the boxes of a group that were ticked or unticked, and which of the two."""
    was, now = request.form.getlist(f"was:{name}"), request.form.getlist(name)
    return {value: value in now for value in sorted(set(was) ^ set(now))}


def changed_settings(declared: Mapping[str, Setting]) -> dict[str, Any]:
    """Return the settings that were changed. A secret is never shown, so an empty one stays."""
    return {
        name: request.form[name]
        for name, each in declared.items()
        if is_changed(name) and not each.by_entry
        if request.form[name].strip() or not each.secret
    }


def shown_settings(declared: Mapping[str, Setting], stored: Mapping[str, Any]) -> dict[str, str]:
    """Return what a form shows: the stored values, or else the defaults."""
    plain = [each for each in declared.values() if not each.secret]
    return {each.name: show(stored.get(each.name, each.default)) for each in plain}


def seen() -> Seen:
    """Return the version that the form showed, and those of the conflicts that it has shown."""
    form = request.form
    fields = [key.removeprefix("seen:") for key in form if key.startswith("seen:")]
    shown = {field: form.get(f"seen:{field}", 0, int) for field in fields}
    return Seen(form.get("version", type=int), shown)


def agreed() -> list[str]:
    return request.form.getlist("agreed")


def chosen_id(name: str) -> UUID:
    if found := request.form.get(name, type=UUID):
        return found
    raise FleetError("Choose one.", name)


def uploads(name: str) -> list[FileStorage]:
    return [upload for upload in request.files.getlist(name) if upload.filename]

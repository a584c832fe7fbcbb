"""The form fields that follow from the declared settings. settings.html draws them."""

from collections.abc import Mapping
from typing import Any

from flask import request

from fleet.support.declarations import Setting, show


def shown(declared: Mapping[str, Setting], stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a form shows: the stored values or defaults, under what was just typed."""
    plain = [each for each in declared.values() if not each.secret]
    values = {each.name: show(stored.get(each.name, each.default)) for each in plain}
    return values | request.form.to_dict()


def submitted(declared: Mapping[str, Setting]) -> dict[str, Any]:
    """Read the settings that the form sent. It never shows a secret, so an empty one stays."""
    return {
        name: request.form[name]
        for name, each in declared.items()
        if name in request.form and not each.by_entry
        if request.form[name].strip() or not each.secret
    }

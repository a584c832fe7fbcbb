"""What the forms of an Agent's pages ask for. Each sends only its own part."""

from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

from flask import request
from pydantic import TypeAdapter

from fleet.agents import mcp_config, skills
from fleet.agents.config import SETTINGS, TOKENS
from fleet.agents.env import env_lines
from fleet.agents.skills import Skill, SkillName
from fleet.errors import FleetError, at
from fleet.settings import settings
from fleet.support.validation import HttpUrlText, plainly
from jobs.actions.edits import Edit, MountedFile
from panel import forms

T = TypeVar("T")


def edit() -> Edit:
    form = request.form
    with at("env"):
        env = _entries(env_lines(form.get("env_lines", "")), form.getlist("remove_env"))
    with at("mcp_servers"):
        pasted = form.get("mcp_json", "").lstrip("\ufeff").strip()
        servers = _entries(mcp_config.parse(pasted) if pasted else {}, form.getlist("remove_mcp"))
    return Edit(
        fields=forms.changed_settings(SETTINGS),
        env=env,
        skills=_skills(),
        skills_enabled={
            **forms.changed_ticks("enabled_skill"),
            **dict.fromkeys(form.getlist("remove_skill")),
        },
        files=_files(),
        removed_files=form.getlist("remove_file"),
        mcp_servers=servers,
        confirm=form.get("confirm", ""),
        links={name: form[f"link_{name}"] for name in TOKENS if forms.is_changed(f"link_{name}")},
        seen=forms.seen(),
        agreed=forms.agreed(),
    )


def _entries(given: dict[str, T], removed: list[str]) -> dict[str, T | None]:
    for name in given.keys() & removed:
        raise FleetError("It is both given here and ticked for removal. Choose one.", name)
    return {**dict.fromkeys(removed), **given}


def _skills() -> list[Skill]:
    form, uploads = request.form, forms.uploads("skills")
    body = form.get("skill_body", "")
    has_text, name = bool(body.strip()), form.get("skill_name", "").strip()
    if ("skill_name" in form or "skill_body" in form) and not (has_text or uploads):
        raise FleetError("Write the skill here, or choose a file.", "skill_body")
    if name and has_text + len(uploads) > 1:
        raise FleetError(
            "A name is for one skill. Leave it out, or add one at a time.", "skill_name"
        )
    with at("skill_name"), plainly():
        name = name and TypeAdapter(SkillName).validate_python(name)
    limit = 2 * settings().max_skill_bytes
    with at("skills"):
        found = skills.collect(
            skills.from_upload(f.read(limit), Path(f.filename or ""), name) for f in uploads
        )
    if has_text:
        with at("skill_body"):
            found.append(skills.from_upload(body.encode(), Path("SKILL.md"), name))
    return found


def _files() -> list[MountedFile]:
    form, uploads = request.form, forms.uploads("files")
    name = form.get("file_name", "").strip()
    with at("file_url"), plainly():
        url = TypeAdapter(HttpUrlText).validate_python(form.get("file_url", ""))
    if ("file_url" in form or name) and not (url or uploads):
        raise FleetError("Give a URL, or choose a file.", "file_url")
    if name and bool(url) + len(uploads) > 1:
        raise FleetError("A name is for one file. Leave it out, or add one at a time.", "file_name")
    limit = settings().max_file_bytes + 1
    with at("file_name" if name else "files"), plainly():
        found = [MountedFile(name=name or f.filename or "", content=f.read(limit)) for f in uploads]
    if url:
        if not (name := name or Path(unquote(urlsplit(url).path)).name):
            raise FleetError("The URL names no file, so give it a name here.", "file_name")
        with at("file_name"), plainly():
            found.append(MountedFile(name=name, url=url))
    return found

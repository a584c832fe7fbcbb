"""What the forms of an Agent's pages ask for. Each sends only its own part."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

from flask import request
from werkzeug.datastructures import FileStorage

from fleet.agents import mcp_config, skills
from fleet.agents.config import SETTINGS, TOKENS
from fleet.agents.env import env_lines
from fleet.agents.skills import Skill
from fleet.settings import settings
from fleet.support.validation import plainly
from jobs.actions.agents import Edit, MountedFile
from panel import setting_forms


def edit() -> Edit:
    form = request.form
    limit = settings().max_file_bytes + 1
    with plainly():
        added = [
            skills.from_upload(f.read(limit), Path(f.filename or "")) for f in _uploads("skills")
        ]
        files = [
            MountedFile(name=f.filename or "", content=f.read(limit)) for f in _uploads("files")
        ]
        if url := form.get("file_url", "").strip():
            name = form.get("file_name", "").strip() or Path(unquote(urlsplit(url).path)).name
            files.append(MountedFile(name=name, url=url))
        if body := form.get("skill_body", "").strip() and form["skill_body"]:
            added.append(Skill(name=form.get("skill_name", ""), body=body))
    pasted = form.get("mcp_json", "").lstrip("\ufeff").strip()
    links = {name: form.get(f"link_{name}", "") for name in TOKENS}
    enabled = form.getlist("enabled_skill")
    return Edit(
        fields=setting_forms.submitted(SETTINGS),
        env={**dict.fromkeys(form.getlist("remove_env")), **env_lines(form.get("env_lines", ""))},
        skills=added,
        skills_enabled={
            **{name: name in enabled for name in form.getlist("known_skill")},
            **dict.fromkeys(form.getlist("remove_skill")),
        },
        files=files,
        removed_files=form.getlist("remove_file"),
        mcp_servers={
            **dict.fromkeys(form.getlist("remove_mcp")),
            **(mcp_config.parse(pasted) if pasted else {}),
        },
        confirm=form.get("confirm", ""),
        links={
            name: entry for name, entry in links.items() if entry != form.get(f"was_{name}", "")
        },
    )


def _uploads(field: str) -> list[FileStorage]:
    return [upload for upload in request.files.getlist(field) if upload.filename]

"""Turn a stored chat into the files and variables that a hand run would also give a playbook."""

from pathlib import Path
from typing import Any

from fleet.deploy import genie_file
from fleet.deploy.genie_file import FileSource, GenieFile, SkillSource
from fleet.genies.target import url_of
from fleet.settings import settings
from fleet.store import attachments, chats, sessions
from fleet.store.db import Db
from fleet.store.overview import Genie
from jobs.ansible.inventory import unsafe
from jobs.ansible.playbooks import Session
from jobs.rules import credentials, grants


def prepare(db: Db, genie: Genie, session: Session, minted: credentials.Minted) -> dict[str, Any]:
    chat, agent = genie.chat, genie.agent
    if chat.playbook == "deploy":
        variables = _naming(_whole(db, genie, session, minted), genie, session)
        variables["genie_chat_job"]["siblings"] = [str(c.id) for c in chats.of_agent(db, agent.id)]
        return variables | {
            "marquee_ca_file": session.write("ca.pem", genie.endpoint.ca),
            "genie_chat_recreate": True,
            "genie_chat_start_empty": chat.start_empty,
            "genie_chat_confirm": unsafe(agent.name if chat.start_empty else ""),
        }
    variables = without_secrets(genie, session)
    if chat.data_problem or chat.incomplete:
        variables["genie_chat_job"]["volume"] = ""  # its user knows, and purges whatever is there
    if chat.asleep:
        variables["genie_chat_job"]["asleep_link"] = unsafe(f"{_panel(genie)}/genies/{chat.id}")
    # Funding was checked when a purge was accepted, and a stop needs none.
    return variables | {
        "genie_chat_forget_credentials": chat.forget_credentials,
        "genie_chat_confirm": unsafe(agent.name if chat.playbook == "purge" else ""),
        "marquee_funded": True,
    }


def without_secrets(genie: Genie, session: Session, pulling: bool = False) -> dict[str, Any]:
    """Name the Genie and no more. A run that may pull its image also gets the registry logins."""
    kept = ("id", "name", "provider", "image", "backups_kept")
    identity = {name: getattr(genie.agent, name) for name in kept}
    if pulling:
        identity["registries"] = registries = genie.marquee.config().registries
        session.redactor.add(*(each.password for each in registries))
    return _naming(GenieFile.model_validate(identity | {"slot": genie.chat.slot}), genie, session)


def _panel(genie: Genie) -> str:
    marquee = genie.marquee
    if marquee.panel_upstream and not settings().public_url:
        return url_of("panel", marquee.root_domain, marquee.https_port)
    return settings().panel_address


def _naming(file: GenieFile, genie: Genie, session: Session) -> dict[str, Any]:
    return {
        "genie_chat_file": session.write("genie.yml", genie_file.dump(file)),
        "genie_chat_job": {
            "installation": str(genie.installation.id),
            "chat": str(genie.chat.id),
            "generation": genie.chat.generation,
            "volume": genie.chat.volume,
            "agent_status": genie.agent.current_status,
            "recovery": bool(genie.chat.recovery_action),
        },
    }


def _whole(db: Db, genie: Genie, session: Session, minted: credentials.Minted) -> GenieFile:
    agent = genie.agent
    registries = genie.marquee.config().registries
    login = credentials.check_login(db, agent, genie.marquee)
    session.redactor.add(*genie.secrets(db), *(token for token, _ in minted.values()))
    skills = [
        SkillSource(name=skill.name, path=skill.write(session.folder / f"skill-{index}"))
        for index, skill in enumerate(attachments.enabled_skills(db, agent.id))
    ]
    files = []
    for index, file in enumerate(attachments.files(db, agent.id)):
        if file.url:
            files.append(FileSource(name=file.name, url=file.url))
        else:
            path = session.write(f"file-{index}", attachments.file_content(db, agent.id, file.name))
            files.append(FileSource(name=file.name, path=Path(path)))
    return GenieFile.model_validate(
        grants.settings_of(db, genie)
        | {
            "deploy_key": agent.deploy_key,
            "login_file": login and session.write("login.json", login.file),
            "login_id": str(login.id) if login else "",
            "minted_tokens": minted,
            "ended_sessions": sessions.ended_in(db, genie.chat.id),
            "skills": skills,
            "files": files,
            "registries": registries,
        }
    )

"""An Agent's skills and mounted files. Writers return whether anything changed."""

from dataclasses import dataclass
from uuid import UUID

from fleet import keys
from fleet.agent_config import Skill
from fleet.store.db import Db, column, many


@dataclass(frozen=True)
class StoredSkill:
    name: str
    enabled: bool


@dataclass(frozen=True)
class StoredFile:
    name: str
    size: int
    sealed_url: str | None

    @property
    def url(self) -> str:
        return keys.decrypt(self.sealed_url) if self.sealed_url else ""


def skills(db: Db, agent_id: UUID) -> list[StoredSkill]:
    query = "SELECT name, enabled FROM skills WHERE agent_id = %s ORDER BY name"
    return many(db, StoredSkill, query, [agent_id])


def enabled_skill_bodies(db: Db, agent_id: UUID) -> dict[str, str]:
    query = "SELECT name, body FROM skills WHERE agent_id = %s AND enabled"
    return dict(db.execute(query, [agent_id]).fetchall())


def put_skill(db: Db, agent_id: UUID, skill: Skill) -> bool:
    query = """INSERT INTO skills (agent_id, name, body) VALUES (%s, %s, %s)
               ON CONFLICT (agent_id, name) DO UPDATE SET body = excluded.body
               WHERE skills.body <> excluded.body RETURNING enabled"""
    return any(column(db, query, [agent_id, skill.name, skill.body]))


def enable_skill(db: Db, agent_id: UUID, name: str, enabled: bool) -> bool:
    query = "UPDATE skills SET enabled = %s WHERE agent_id = %s AND name = %s AND enabled <> %s"
    return db.execute(query, [enabled, agent_id, name, enabled]).rowcount > 0


def remove_skill(db: Db, agent_id: UUID, name: str) -> bool:
    query = "DELETE FROM skills WHERE agent_id = %s AND name = %s RETURNING enabled"
    return any(column(db, query, [agent_id, name]))


def files(db: Db, agent_id: UUID) -> list[StoredFile]:
    query = """SELECT name, coalesce(length(content), 0) AS size, sealed_url
               FROM mounted_files WHERE agent_id = %s ORDER BY name"""
    return many(db, StoredFile, query, [agent_id])


def file_content(db: Db, agent_id: UUID, name: str) -> bytes:
    query = "SELECT content FROM mounted_files WHERE agent_id = %s AND name = %s"
    return bytes(db.execute(query, [agent_id, name], binary=True).fetchall()[0][0])


def put_file(db: Db, agent_id: UUID, name: str, content: bytes | None, url: str) -> bool:
    query = """INSERT INTO mounted_files (agent_id, name, content, sealed_url)
               VALUES (%s, %s, %s, %s) ON CONFLICT (agent_id, name)
               DO UPDATE SET content = excluded.content, sealed_url = excluded.sealed_url
               WHERE (mounted_files.content = excluded.content) IS NOT TRUE"""
    sealed_url = keys.encrypt(url) if url else None
    return db.execute(query, [agent_id, name, content, sealed_url]).rowcount > 0


def remove_file(db: Db, agent_id: UUID, name: str) -> bool:
    query = "DELETE FROM mounted_files WHERE agent_id = %s AND name = %s"
    return db.execute(query, [agent_id, name]).rowcount > 0

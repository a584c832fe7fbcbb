"""An Agent's skills and mounted files. Writers return whether anything changed."""

from collections import defaultdict
from dataclasses import dataclass
from uuid import UUID

from fleet.access import keys
from fleet.agents.skills import Skill, SkillFile
from fleet.store.db import Db, column, many


@dataclass(frozen=True)
class StoredSkill:
    name: str
    enabled: bool


@dataclass(frozen=True)
class SkillPreview(StoredSkill):
    beginning: str
    is_longer: bool
    file_count: int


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


def skill_bytes(db: Db, agent_id: UUID) -> int:
    query = """SELECT sum(octet_length(body)) FROM skills WHERE agent_id = %(id)s UNION ALL
               SELECT sum(length(content)) FROM skill_files WHERE agent_id = %(id)s"""
    return sum(size or 0 for size in column(db, query, {"id": agent_id}))


def skill_previews(db: Db, agent_id: UUID) -> list[SkillPreview]:
    query = """SELECT name, enabled, left(body, 4000) AS beginning,
                      substr(body, 4001, 1) <> '' AS is_longer,
                      (SELECT count(*) FROM skill_files
                       WHERE agent_id = skills.agent_id AND skill = name) AS file_count
               FROM skills WHERE agent_id = %s ORDER BY name"""
    return many(db, SkillPreview, query, [agent_id])


def enabled_skills(db: Db, agent_id: UUID, and_the_others: bool = False) -> list[Skill]:
    query = "SELECT name, body FROM skills WHERE agent_id = %s AND (enabled OR %s) ORDER BY name"
    files = _skill_files(db, agent_id)
    return [
        Skill(name=name, body=body, files=tuple(sorted(files[name])))
        for name, body in db.execute(query, [agent_id, and_the_others]).fetchall()
    ]


def put_skill(db: Db, agent_id: UUID, skill: Skill) -> bool:
    key = [agent_id, skill.name]
    before = column(db, "SELECT body FROM skills WHERE agent_id = %s AND name = %s", key)
    old_files = _skill_files(db, agent_id, skill.name)[skill.name]
    if before == [skill.body] and sorted(old_files) == sorted(skill.files):
        return False
    query = """INSERT INTO skills (agent_id, name, body) VALUES (%s, %s, %s)
               ON CONFLICT (agent_id, name) DO UPDATE SET body = excluded.body"""
    db.execute(query, [*key, skill.body])
    db.execute("DELETE FROM skill_files WHERE agent_id = %s AND skill = %s", key)
    rows = [[*key, *file] for file in skill.files]
    db.cursor().executemany("INSERT INTO skill_files VALUES (%s, %s, %s, %s, %s)", rows)
    return True


def _skill_files(db: Db, agent_id: UUID, skill: str | None = None) -> dict[str, list[SkillFile]]:
    query = """SELECT skill, path, content, executable FROM skill_files
               WHERE agent_id = %s AND coalesce(skill = %s, true)"""
    files = defaultdict(list)
    for name, *file in db.execute(query, [agent_id, skill], binary=True):
        files[name].append(SkillFile(*file))
    return files


def enable_skill(db: Db, agent_id: UUID, name: str, enabled: bool) -> bool:
    query = "UPDATE skills SET enabled = %s WHERE agent_id = %s AND name = %s AND enabled <> %s"
    return db.execute(query, [enabled, agent_id, name, enabled]).rowcount > 0


def remove_skill(db: Db, agent_id: UUID, name: str) -> None:
    db.execute("DELETE FROM skills WHERE agent_id = %s AND name = %s", [agent_id, name])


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

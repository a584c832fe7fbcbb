"""A chat together with its Agent and Marquee, as every screen and job needs it."""

from dataclasses import dataclass
from uuid import UUID

from fleet.agents import login_files
from fleet.genies import slots
from fleet.genies.probes import Endpoint
from fleet.genies.target import Target
from fleet.marquees import ssh
from fleet.store import agents, chats, installation, logins, marquees, users
from fleet.store.db import Db, column

# The last is the Genie's address.
_SEARCHED = """concat_ws(' ', agents.name, marquees.name, project, provider, format(
                   'https://%%s.%%s%%s/', substr(project, length('genie-') + 1), root_domain,
                   ':' || nullif(https_port, 443)))"""


@dataclass(frozen=True)
class Genie:
    chat: chats.Chat
    agent: agents.Agent
    marquee: marquees.Marquee
    installation: installation.Installation
    moved_to: str = ""  # the name of the Marquee that its data was moved to

    @property
    def target(self) -> Target:
        return Target(
            installation=str(self.installation.id),
            chat=str(self.chat.id),
            agent=str(self.agent.id),
            slot=self.chat.slot,
            root_domain=self.marquee.root_domain,
            https_port=self.marquee.https_port,
        )

    @property
    def endpoint(self) -> Endpoint:
        return self.marquee.endpoint(slots.NAMES[self.chat.slot], self.installation.ca_certificate)

    @property
    def setup_wait(self) -> str:
        if self.chat.status != "pending" or self.marquee.ever_ready:
            return ""
        return f"Waiting for the Marquee's setup. {self.marquee.setup_detail}".strip()

    @property
    def detail(self) -> str:
        return self.chat.summary or self.setup_wait

    @property
    def about_its_data(self) -> str:
        """For a Genie at rest, say what data it has here."""
        chat = self.chat
        is_whole = not (chat.data_problem or chat.incomplete)
        older = " An older copy of its data is kept here." if is_whole else ""
        sentences = {
            "stopped": "Stopped. Its data is kept." if is_whole else "Stopped.",
            "asleep": "Its data is kept." if is_whole else "Asleep.",
            "moved": f"Moved to {self.moved_to}.{older}",
            "purged": "Purged. Its data is deleted.",
            "never-started": "It has never started here, and has no data here.",
        }
        return sentences.get(chat.condition, "")

    def secrets(self, db: Db) -> list[str]:
        platform_key = users.platform_key(db, self.agent.owner_id)
        login = logins.find(db, self.agent.id, self.marquee.id)
        return [
            *(*self.agent.config().secrets(), self.chat.password, platform_key, platform_key[-20:]),
            *ssh.secret_lines(self.agent.deploy_key),
            *(registry.password for registry in self.marquee.config().registries),
            *(login_files.secrets(login.file) if login else ()),
        ]


def get(db: Db, chat_id: UUID) -> Genie:
    # The chat first: config that is newer than its generation only costs one more deploy.
    chat = chats.get(db, chat_id)
    agent, marquee = agents.get(db, chat.agent_id), marquees.get(db, chat.marquee_id)
    moved_to = marquees.names(db).get(chat.moved_to, "") if chat.moved_to else ""
    return Genie(chat, agent, marquee, installation.get(db), moved_to)


def every(db: Db, marquee_id: UUID | None = None) -> list[Genie]:
    return _joined(db, chats.on_marquee(db, marquee_id) if marquee_id else chats.every(db))


def live(db: Db, marquee_id: UUID | None = None) -> list[Genie]:
    return [genie for genie in every(db, marquee_id) if genie.chat.live]


def search(
    db: Db, text: str, condition: str, marquee_id: UUID | None, skip: int, count: int
) -> tuple[list[Genie], bool]:
    """Return one page of Genies, and whether there are more."""
    # Only the tests that apply, so that Postgres can walk an index and stop after the page.
    tests = {
        "condition = %(condition)s": condition,
        "marquee_id = %(marquee)s": marquee_id,
        f"strpos(lower({_SEARCHED}), lower(%(text)s)) > 0": text.strip(),
    }
    query = f"""SELECT chats.id FROM chats
                JOIN agents ON agents.id = agent_id JOIN marquees ON marquees.id = marquee_id
                WHERE {" AND ".join(test for test, given in tests.items() if given) or "true"}
                ORDER BY lower(agents.name), lower(marquees.name)
                OFFSET %(skip)s LIMIT %(count)s + 1"""
    values = {"text": text.strip(), "condition": condition, "marquee": marquee_id}
    ids = column(db, query, values | {"skip": skip, "count": count})
    return _joined(db, chats.with_ids(db, ids[:count])), len(ids) > count


def of_agent(db: Db, agent_id: UUID) -> list[Genie]:
    return _joined(db, chats.of_agent(db, agent_id))


def _joined(db: Db, listed: list[chats.Chat]) -> list[Genie]:
    agent_by_id = {a.id: a for a in agents.with_ids(db, [chat.agent_id for chat in listed])}
    marquee_by_id = {m.id: m for m in marquees.with_ids(db, {chat.marquee_id for chat in listed})}
    this, names = installation.get(db), marquees.names(db)
    return [
        Genie(
            *(chat, agent_by_id[chat.agent_id], marquee_by_id[chat.marquee_id], this),
            moved_to=names.get(chat.moved_to, "") if chat.moved_to else "",
        )
        for chat in listed
        # Either may have been removed between the queries.
        if chat.agent_id in agent_by_id and chat.marquee_id in marquee_by_id
    ]

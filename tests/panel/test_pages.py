import io
import re
from urllib.parse import urlencode

from fleet.agents.skills import Skill
from fleet.deploy.outcome import Outcome
from fleet.store import agents, attachments, runs, transitions
from jobs.actions.edits import MountedFile
from jobs.actions.people import tokens
from jobs.playguard import alerts
from tests.support.records import (
    API_KEY,
    USER,
    add_agent,
    add_marquee,
    add_user,
    do,
    edit_agent,
    fresh,
    pending_chat,
    running_chat,
    runs_of,
    sql,
)

MARKUP = '"><script>alert({{ 7*7 }})</script></textarea>'
NEW_AGENT = {"name": "Zoë", "provider": "claude-code", "api_key": API_KEY}


def test_markup_shows_as_text_and_no_secret_shows_at_all(admin):
    marquee = add_marquee()
    files = [MountedFile(name="<script>", url="http://127.0.0.1:9/?signature=canary")]
    chat = pending_chat(marquee, MARKUP, prompt=MARKUP, env={"TOKEN": "canary"}, files=files)
    failure = Outcome(result="terminal", step="gate", reason=MARKUP, log_tail=MARKUP)
    do(transitions.mark_failed, chat, failure)
    do(runs.record, chat.id, "deploy", failure, MARKUP)
    sql("UPDATE marquees SET docker_problem = %s", MARKUP)

    edit_agent(
        chat,
        skills=[Skill(name="skill", body=MARKUP)],
        files=[MountedFile(name=MARKUP.replace("/", ""), content=b"")],
    )
    do(transitions.mark_failed, fresh(chat), failure)
    tokens.add(USER, add_user(MARKUP, "operator").id, MARKUP)
    alerts.review()

    for path in (
        *("/", "/agents", "/marquees", "/runs", "/audit", "/backups", "/users", "/account"),
        *(
            f"/agents/{chat.agent_id}{tab}"
            for tab in ("", "/skills", "/files", "/backups", "/access")
        ),
        *(f"/marquees/{marquee.id}", f"/?{urlencode({'q': MARKUP})}"),
        *(f"/genies/{chat.id}", f"/runs/{runs_of(chat)[0].id}"),
    ):
        page = admin.get(path).text
        assert "&lt;script&gt;alert({{ 7*7 }})" in page
        for unwanted in ("<script>", "canary", API_KEY, chat.password):
            assert unwanted not in page


def test_an_agent_is_added_with_files_as_windows_saves_them(admin):
    skill = "---\nname: Tie Knots\n---\nBowline\n"
    uploads = {
        "skills": (io.BytesIO(skill.replace("\n", "\r\n").encode("utf-8-sig")), "SKILL.md"),
        "files": (io.BytesIO(b"a\r\n\xff"), "raw.bin"),
    }

    admin.post("/agents/new", NEW_AGENT | uploads | {"env_lines": "A=x=y \r\n\r\nB=\r\n"})

    agent = do(agents.named, "Zoë")
    assert agent.config().env == {"A": "x=y ", "B": ""}
    assert do(attachments.enabled_skills, agent.id) == [Skill(name="tie-knots", body=skill)]
    assert do(attachments.file_content, agent.id, "raw.bin") == b"a\r\n\xff"


def test_a_refusal_without_a_script_names_the_fields_label_and_shows_no_key(admin):
    reply = admin.post("/agents/new", NEW_AGENT | {"cpus": "many"})

    assert (reply.status_code, "CPUs: Give a number." in reply.text) == (400, True)
    assert API_KEY not in reply.text
    assert do(agents.every) == []


def test_saving_with_the_key_left_empty_keeps_it(admin):
    agent = add_agent()

    admin.post(f"/agents/{agent.id}", {"name": "critic", "api_key": ""})

    assert do(agents.named, "critic").config().api_key == API_KEY


def test_purge_needs_the_name_typed_out(admin):
    chat = running_chat(add_marquee())

    assert "Nothing was deleted" in admin.post(f"/genies/{chat.id}/purge", {"confirm": "yes"}).text
    assert fresh(chat) == chat
    admin.post(f"/genies/{chat.id}/purge", {"confirm": "reviewer"})

    assert "The purge is owed" in admin.get(f"/genies/{chat.id}").text


def test_the_overview_says_when_playguard_ran_and_warns_of_silence(admin):
    page = admin.get("/").text

    for text in ("Last sweep: never", "Playguard is silent", "The workers are silent"):
        assert text in page


def test_the_vault_is_write_only_and_an_agent_stays_linked_through_other_edits(admin):
    admin.post("/vault", {"name": MARKUP, "value": "canary-1"})
    admin.post("/account/platform-key", {"key": "canary-2"})
    admin.post("/agents/new", NEW_AGENT | {"api_key": "", "link_api_key": MARKUP, "auth": "oauth"})
    agent = do(agents.named, "Zoë")
    add_marquee()

    admin.post(
        f"/agents/{agent.id}", {"link_api_key": MARKUP, "was:link_api_key": MARKUP, "prompt": "x"}
    )
    admin.post("/vault", {"name": MARKUP, "value": "canary-3"})

    assert do(agents.get, agent.id).config().api_key == "canary-3"
    for path in ("/vault", f"/agents/{agent.id}"):
        page = admin.get(path).text
        assert "&lt;script&gt;" in page
        assert "<script>" not in page
        assert "canary" not in page


def test_the_overview_searches_filters_pages_and_acts_in_bulk(admin, monkeypatch):
    monkeypatch.setattr("panel.pages.overview.PAGE_SIZE", 2)
    mq1, mq2 = add_marquee(), add_marquee("mq2")
    made = [running_chat(mq1, "50% Zoë"), pending_chat(mq1, "b"), running_chat(mq2, "c")]

    def listed(**query):
        return re.findall(
            r'class="name" href="/genies/.*?>(.*?)<', admin.get(f"/?{urlencode(query)}").text
        )

    assert (listed(), listed(page=2)) == (["50% Zoë", "b"], ["c"])
    queries = ("", "page=2", "q=mq1", "status=running")
    assert [">Next<" in admin.get(f"/?{each}").text for each in queries] == [True] + [False] * 3
    assert listed(q="%") == listed(q=" zoë") == ["50% Zoë"]
    assert (listed(status="pending"), listed(marquee=mq2.id)) == (["b"], ["c"])

    admin.post("/bulk", {"action": "stop", "genie": [made[0].id, made[2].id]})
    assert [fresh(chat).wanted for chat in made] == ["stop", "run", "stop"]


def test_the_skills_and_files_pages_change_only_their_own_part(admin, web):
    web.pages["/a%20b.md?key=1"] = b""
    agent = add_agent(prompt="kept", env={"A": "kept"})

    admin.post(f"/agents/{agent.id}/skills", {"skill_name": "Tie Knots", "skill_body": "a\r\nb"})
    admin.post(f"/agents/{agent.id}/files", {"file_url": f"{web.url}/a%20b.md?key=1"})

    assert do(attachments.enabled_skills, agent.id) == [Skill(name="tie-knots", body="a\nb")]
    assert [file.name for file in do(attachments.files, agent.id)] == ["a b.md"]
    assert do(agents.get, agent.id).config() == agent.config()


def test_an_empty_overview_leads_to_a_first_start(admin):
    assert "Add a Marquee" in admin.get("/").text

    marquee = add_marquee()
    assert f"/marquees/{marquee.id}#images" in admin.get("/").text

    add_agent()
    steps = admin.get("/").text.partition('class="checklist"')[2].partition("</ol>")[0]
    assert "Start reviewer" in steps
    assert f'value="{marquee.id}"' in steps

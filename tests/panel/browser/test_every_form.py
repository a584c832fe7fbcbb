"""Every form, with a refused field, a repeat and a stale tab. A new one must be listed here."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browsing import answer_in, go_stale, unfold, upload
from tests.support.furnished import PAGES, furnish
from tests.support.records import PASSWORD, sql

CONTROLS = "input:not([type=hidden]), select, textarea"
# Not a click, since a destroying button is dead while the name is wrong.
SUBMIT = "(button) => button.form.requestSubmit(button.disabled ? null : button)"
LOGIN_FILE = '{"claudeAiOauth": {"refreshToken": "made-up"}}'
NEW_PASSWORD = "another made-up password"


@dataclass
class Form:
    page: str
    button: str
    # What is entered. The first field is given `refused` at first.
    entered: dict = field(default_factory=dict)
    refused: str | None = None
    # For a form that edits stored values: what the stale tab puts in that first field.
    rival: str | int | None = None

    @property
    def first(self):
        return next(iter(self.entered))


FORMS = {
    "log in": Form("/login", "Log in", {"password": PASSWORD, "name": "admin"}),
    "log out": Form("/trust", "Log out"),
    "bulk": Form("/", "Stop selected"),
    "start": Form("{agent}", "Start", {"marquee": 0}, "nowhere"),
    "stop": Form("{genie}", "Stop"),
    "back up": Form("{genie}", "Back up"),
    "move": Form("{genie}", "Move", {"marquee": 1}, "nowhere"),
    "purge": Form("{genie}", "Purge this Genie", {"confirm": "reviewer", "backups": True}, "no"),
    "start empty": Form("{lost}", "Start without that data", {"confirm": "lost"}, "no"),
    "restore here": Form("{lost}", "Restore it here"),
    "add an Agent": Form(
        "/agents/new",
        "Add the Agent",
        {"git_url": "https://git.test/a", "name": "new", "api_key": "sk-new", "env_lines": "A=1"},
        "ftp://git.test",
    ),
    "edit an Agent": Form(
        "{agent}",
        "Save",
        {
            "cpus": "3",
            "api_key": "sk-new",
            "prompt": "Mine",
            "remove_env": True,
            "remove_mcp": True,
        },
        "0",
        rival="4",
    ),
    "use mana again": Form("{revoked}", "Use its owner's platform key again"),
    "paste a login": Form("{oauth}", "Use this file", {"file": LOGIN_FILE}, "{"),
    "revoke": Form("{agent}", "Revoke"),
    "delete": Form("{agent}", "Delete this Agent", {"confirm": "reviewer", "backups": True}, "no"),
    "choose skills": Form("{agent}/skills", "Save", {"enabled_skill": False}),
    "add a skill": Form(
        "{agent}/skills", "Add", {"skill_name": "knots", "skills": upload("SKILL.md")}, "a/b"
    ),
    "add a file": Form("{agent}/files", "Add", {"file_name": "f", "files": upload("a")}, "a/b"),
    "remove a file": Form("{agent}/files", "Remove guide.md"),
    "schedule": Form("{agent}/backups", "Save", {"backup_hours": "6"}, "-1", rival="12"),
    "restore": Form("{agent}/backups", "Restore", {"marquee": 2}, "nowhere"),
    "remove backups": Form(
        "{agent}/backups", "Remove backups", {"confirm": "reviewer", "snapshot": True}, "no"
    ),
    "access": Form("{agent}/access", "Save", {"owner": 1, "teammate": True}, "nobody", rival=2),
    "add a Marquee": Form(
        "/marquees/new",
        "Add the Marquee",
        {"root_domain": "new.test", "name": "new", "registry_host": "r.test"}
        | {"registry_username": "u", "registry_password": "made-up"},
        "*.new",
    ),
    "edit a Marquee": Form(
        "{marquee}", "Save", {"ssh_user": "me", "root_docker": 1}, "not me", rival="other"
    ),
    "test a Marquee": Form("{marquee}", "Test"),
    "dismiss an image": Form("{marquee}", "Dismiss Codex"),
    "stop a leftover": Form("{marquee}", "Stop"),
    "purge a leftover": Form("{marquee}", "Purge genie-merlin", {"confirm": "old"}, "no"),
    "remove a Marquee": Form("{marquee}", "Remove this Marquee", {"confirm": "mq1"}, "no"),
    "save a secret": Form(
        "/vault", "Save the entry", {"value": "new", "name": "team key"}, " ", rival="other"
    ),
    "remove a secret": Form("/vault", "Remove team key"),
    "back up the control plane": Form("/backups", "Back it up now"),
    "remove a deleted Agent's": Form(
        "/backups", "Remove these backups", {"confirm": "deleted"}, "no"
    ),
    "add a user": Form("/users", "Add the user", {"password": PASSWORD, "name": "dave"}, "short"),
    "set a role": Form("/users", "Save", {"role": 2}, "king", rival=0),
    "set a password": Form("/users", "Set", {"password": NEW_PASSWORD}, "short"),
    "remove a user": Form("/users", "Remove carol", {"confirm": "carol"}, "no"),
    "make a token": Form(
        "/account", "Make a token", {"days": "7", "name": "t", "role": 2, "allow": True}, "-1"
    ),
    "revoke a token": Form("/account", "Revoke ci"),
    "change the password": Form(
        "/account",
        "Change the password",
        {"current": PASSWORD, "password": NEW_PASSWORD},
        "a guess",
    ),
    "save the platform key": Form("/account", "Save the key", {"key": "new"}, "é", rival="other"),
    "remove the platform key": Form("/account", "Remove the key"),
    "hand over a task": Form(
        "/tasks/new", "Hand it over", {"base": "", "text": "Mend it", "start": True}, "a b"
    ),
    "deny": Form("{waiting}", "Deny", {"text": "Not that"}, "x" * 20_001),
    "cancel a task": Form("{waiting}", "Cancel this turn"),
    "set a task's budget": Form("{waiting}", "Set the budget", {"budget_usd": "2.5"}, "-1"),
    "allow a name": Form("{builder}", "Allow docs.test"),
    "set a price": Form(
        "/spend", "Save the price", {"input": "3", "model": "new", "output": "15"}, "-1"
    ),
    "remove a price": Form("/spend", "Remove ours"),
    "wake": Form("{sleeper}", "Wake"),
    "add a routine": Form(
        "/routines/new",
        "Add the routine",
        {"cron": "@daily", "name": "new", "prompt": "Tidy"},
        "61 * * * *",
    ),
    "edit a routine": Form(
        "{nightly}", "Save", {"time_zone": "Asia/Tokyo", "prompt": "Mine"}, "Mars", rival="UTC"
    ),
    "run a routine": Form("{nightly}", "Run now"),
    "resume a routine": Form("{hook}", "Resume"),
    "renew a secret": Form("{hook}", "Make a new secret"),
    "remove a routine": Form("{hook}", "Remove this routine", {"confirm": "hook"}, "no"),
    "reply": Form("{done}", "Send", {"text": "More"}, " "),
    "open a pull request": Form("{done}", "Open a pull request"),
    "discard": Form("{done}", "Discard this task", {"confirm": "builder"}, "no"),
}
# A login does not say which field is wrong. The others offer only what the panel has listed.
WITHOUT_A_WRONG_VALUE = {"log in", "restore here", "choose skills"}
# A repeat of these finds its session gone or new, so it is not recognised, and need not be.
END_THE_SESSION = {"log in", "log out", "change the password"}
TABLES = """agents chats marquees skills mounted_files teammates vault users copies leftovers logins
            events revisions api_tokens tasks turns prices routines firings"""


@pytest.fixture
def world(app, configure):
    configure(mana_url="https://mana.test")
    sql("UPDATE duties SET finished_at = now()")
    return furnish()


def stored():
    return {table: sorted(sql(f"SELECT t::text FROM {table} t")) for table in TABLES.split()}


def find(page, form):
    button = unfold(page).get_by_role("button", name=form.button, exact=True).last
    return button.locator("xpath=ancestor::form"), button


def enter(element, values):
    for name, value in values.items():
        control = element.locator(f":is({CONTROLS})[name={name}]").last
        if isinstance(value, bool):
            control.set_checked(value)
        elif isinstance(value, int):
            control.select_option(index=value)
        elif isinstance(value, dict):
            control.set_input_files(value)
        elif control.evaluate(
            "(control, text) => control.options && !control.add(new Option(text))", value
        ):
            control.select_option(value)  # as if it had gone since the page was loaded
        else:
            control.fill(value)


def held(element):
    read = "(all) => all.map((each) => [each.name, each.value, each.checked, each.files?.length])"
    return element.locator(CONTROLS).evaluate_all(read)


def send(page, button):
    with answer_in(page) as answers:
        button.evaluate(SUBMIT)
    return answers[0]


def opened(tab, world, form):
    page = go_stale(tab(form.page.format(**world.paths)))
    if form.button == "Stop selected":
        page.get_by_label("Select all").check()
    return page, *find(page, form)


@pytest.mark.parametrize("name", FORMS)
def test_a_form_keeps_what_is_refused_acts_once_and_undoes_nothing_from_a_stale_tab(
    tab, world, name
):
    form = FORMS[name]
    page, element, button = opened(tab, world, form)
    stale_page, stale, stale_button = opened(tab, world, form)
    before = stored()

    if form.refused is None:
        assert name in WITHOUT_A_WRONG_VALUE or not held(element)
        enter(element, form.entered)
    else:
        check_refusal(page, element, button, form)
    if name in END_THE_SESSION:
        assert send(page, button).status in (200, 303)
    elif any(isinstance(value, dict) for value in form.entered.values()):
        assert send(page, button).status == 200  # Playwright cannot pass an upload on
    else:
        check_repeat(page, button)
    assert stored() != before or name == "start"  # which changes nothing on a Genie that runs
    if name not in END_THE_SESSION:
        check_stale_tab(stale_page, stale, stale_button, form)


def check_refusal(page, element, button, form):
    """One field is wrong. That is said beside it, and everything that was entered is kept."""
    enter(element, form.entered | {form.first: form.refused})
    typed, before = held(element), stored()

    assert send(page, button).status in (400, 403, 404)

    assert (held(element), stored()) == (typed, before)
    expect(element.get_by_role("alert")).to_have_count(1)
    at_fault = element.locator("[aria-invalid]")
    expect(at_fault).to_have_attribute("name", form.first)
    expect(at_fault).to_be_focused()
    label = at_fault.evaluate("(control) => control.ariaLabel ?? control.labels[0].innerText")
    expect(element.get_by_role("alert")).to_contain_text(f"{label}: ")
    enter(element, {form.first: form.entered[form.first]})


def check_repeat(page, button):
    """The answer is lost on its way, and the person sends the form again."""
    answers, url = [], "**" + button.evaluate("(button) => button.form.getAttribute('action')")
    page.route(url, lambda route: (answers.append(route.fetch().status), route.abort()), times=1)
    button.evaluate(SUBMIT)
    expect(page.get_by_text("The panel did not answer")).to_be_visible()
    done = stored()

    assert (answers, send(page, button).status) == ([200], 200)

    expect(page.get_by_text("had been sent already")).to_be_visible()
    assert stored() == done


def check_stale_tab(page, element, button, form):
    done = stored()
    if form.rival is None:
        # It edits no stored value, so it is done again, or refused in plain sight.
        enter(element, form.entered)
        if (status := send(page, button).status) != 200:
            assert (status in (400, 404, 409), stored()) == (True, done)
            expect(page.locator(".refusal, #notices .problem")).to_be_visible()
        return
    if element.locator("[name^='was:']").count():
        as_it_was = dict(element.evaluate("(form) => [...new FormData(form)]"))
        answer = page.request.post(element.get_attribute("action"), form=as_it_was)
        assert (answer.status, stored()) == (200, done)
    named = {key: value for key, value in form.entered.items() if key == "name"}
    enter(element, named | {form.first: form.rival})

    assert (send(page, button).status, stored()) == (409, done)

    expect(element.get_by_role("alert")).to_contain_text("admin has changed this meanwhile.")
    assert send(page, button).status == 200
    assert stored() != done


def test_every_form_and_route_is_listed_and_made_by_the_one_macro(app, site, tab, world):
    routes = app.url_map.bind("")
    describe = """(form) => [
        form.getAttribute("action"),
        [...form.querySelectorAll("input:not([type=hidden]), select, textarea")].at(-1)?.name,
        Boolean(form.elements.once),
        Boolean(form.elements.version),
        Boolean(form.querySelector("[name^='was:']")),
    ]"""

    def kind(described):
        action, last_field, has_once, has_version, shows_stored_values = described
        assert has_once, action
        assert has_version or not shows_stored_values or action.endswith("/new"), action
        return routes.match(urlsplit(action).path, "POST")[0], last_field

    found, listed, page = set(), set(), tab("/")
    for path in PAGES:
        page.goto(address := site + path.format(**world.paths), referer=address)
        shown = page.locator("form[method=post]:not(#sign-in)")
        found |= set(map(kind, shown.evaluate_all(f"(forms) => forms.map({describe})")))
        for form in (each for each in FORMS.values() if each.page == path):
            element = find(page, form)[0]
            listed.add(kind(described := element.evaluate(describe)))
            edits_stored_values = described[4] and not path.endswith("/new")
            assert form.rival is not None or not edits_stored_values or form.refused is None, form

    posts = {rule.endpoint for rule in app.url_map.iter_rules() if "POST" in rule.methods}
    assert found - {("genies.start", None)} == listed  # that one is Start with no choice
    assert {name for name, _ in listed} == {
        name for name in posts if not name.startswith("api.") and name != "genies.ticket"
    }

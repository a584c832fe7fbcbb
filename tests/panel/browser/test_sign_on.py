"""Single sign-on in Chromium, with a real Gitea as the OpenID provider."""

import itertools
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from fleet.errors import FleetError
from fleet.store import users as stored_users
from jobs.actions.people import tokens, users
from lab.services.gitea import Gitea
from tests.support.records import PASSWORD, USER, add_user, admin_id, do, sql

ROLES = {"admins": "admin", "operators": "operator"}
numbers = itertools.count()


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    with Gitea(tmp_path_factory.mktemp("sign-on") / "gitea", "127.0.0.1") as provider:
        provider.call("POST", "/orgs", {"username": "acme"})
        wanted = {"permission": "read", "units": ["repo.code"]}
        provider.teams = {
            name: provider.call("POST", "/orgs/acme/teams", wanted | {"name": name})["id"]
            for name in (*ROLES, "others")
        }
        yield provider


@pytest.fixture
def member(gitea):
    def make(*teams, name="", email=""):
        gitea.new_user(name := name or f"person{next(numbers)}", email)
        for team in teams:
            gitea.call("PUT", f"/teams/{gitea.teams[team]}/members/{name}")
        return name

    return make


@pytest.fixture
def sign_on(gitea, site, configure, browser):
    """Go through it in a new browser. `there` changes the query on the way to the provider."""
    back = f"{site}/login/sso/back"
    wanted = {"name": "panel", "redirect_uris": [back], "confidential_client": True}
    client = gitea.call(
        "POST", "/user/applications/oauth2", wanted | {"skip_secondary_authorization": True}
    )
    configure(oidc_issuer=f"{gitea.url}/", oidc_client_id=client["client_id"])
    configure(oidc_client_secret=client["client_secret"], oidc_viewers="Some Group")
    configure(oidc_admins="acme:admins", oidc_operators="x, acme:operators")

    def go(name, path="/account", there=None):
        page = browser.new_context().new_page()
        page.goto(f"{gitea.url}/user/login")
        page.locator("#user_name").fill(name)
        page.locator("#password").fill(gitea.password)
        page.get_by_role("button", name="Sign In").click()
        page.wait_for_url(f"{gitea.url}/")
        page.goto(site + path)
        if there:
            page.goto(
                changed(
                    page.request.get(f"{site}/login/sso", max_redirects=0).headers["location"],
                    **there,
                )
            )
        else:
            page.get_by_role("link", name="Use single sign-on").click()
        authorize = page.locator("#authorize-app")
        expect(authorize.or_(page.locator("#main"))).to_be_visible()
        if authorize.count():
            authorize.click()
        page.wait_for_url(f"{site}/**")
        return page

    return go


def changed(url, **values):
    parts = urlsplit(url)
    return parts._replace(query=urlencode(dict(parse_qsl(parts.query)) | values)).geturl()


def everyone():
    return {user.name: user.role for user in do(stored_users.every)}


def test_the_claim_gives_the_role_at_each_sign_in_and_without_one_nobody_gets_in(
    sign_on, member, gitea, site
):
    name = member("admins", "operators")

    first = sign_on(name, "/tasks?group=done")

    assert first.url == f"{site}/tasks?group=done"
    expect(first.locator(".who")).to_contain_text(f"{name} · admin")
    token = tokens.add(USER, do(stored_users.named, name).id, "laptop")

    gitea.call("DELETE", f"/teams/{gitea.teams['admins']}/members/{name}")
    second = sign_on(name)
    expect(second.locator(".who")).to_contain_text(f"{name} · operator")
    expect(second.get_by_label("New password")).to_have_count(0)
    assert first.goto(f"{site}/users").status == 403

    gitea.call("PUT", f"/teams/{gitea.teams['others']}/members/{name}")
    gitea.call("DELETE", f"/teams/{gitea.teams['operators']}/members/{name}")
    expect(sign_on(name).get_by_role("alert")).to_contain_text("has no role here")
    assert first.goto(f"{site}/").url == f"{site}/login"
    headers = {"Authorization": f"Bearer {token}"}
    assert first.request.get(f"{site}/api/me", headers=headers).status == 401

    expect(sign_on(member("others")).get_by_role("alert")).to_contain_text("has no role here")
    assert everyone() == {"admin": "admin", name: "viewer"}


def test_a_matching_name_or_email_takes_over_no_account(sign_on, member, gitea, site):
    local = [add_user(name, "admin") for name in ("Namesake", "boss@lab.test")]

    page = sign_on(member("operators", name="namesake", email="boss@lab.test"))

    expect(page.locator(".who")).to_contain_text("namesake-2 · operator")
    assert [do(stored_users.get, each.id) for each in local] == local
    # It is the subject that counts, and not what it is called today.
    gitea.call("POST", "/admin/users/namesake/rename", {"new_username": "renamed"})
    expect(sign_on("renamed").locator(".who")).to_contain_text("namesake-2 · operator")
    with pytest.raises(FleetError, match="has no password here"):
        users.set_password(USER, do(stored_users.named, "namesake-2").id, PASSWORD)
    assert users.log_in("namesake-2", "", "127.0.0.1") is None
    assert users.log_in("Namesake", PASSWORD, "127.0.0.1") == local[0]


@pytest.mark.parametrize("wrong", ["state", "nonce"])
def test_a_wrong_state_or_nonce_is_refused(sign_on, member, site, caplog, wrong):
    page = sign_on(member("admins"), there={wrong: "another-browsers"})

    expect(page.get_by_role("alert")).to_contain_text("That sign-on was refused")
    assert (everyone(), wrong in caplog.text) == ({"admin": "admin"}, True)
    assert page.goto(f"{site}/").url == f"{site}/login"


def test_an_admin_links_an_account_but_never_the_last_with_a_password(sign_on, member, gitea):
    name, bob = member("admins"), add_user("bob", "viewer")
    subject = str(gitea.call("GET", f"/users/{name}")["id"])

    users.set_subject(USER, bob.id, subject)

    page = sign_on(name)
    expect(page.locator(".who")).to_contain_text("bob · admin")
    assert users.log_in("bob", PASSWORD, "127.0.0.1") is None
    for act in (
        lambda: users.set_subject(USER, admin_id(), "9999"),
        lambda: users.remove(USER, admin_id()),
    ):
        with pytest.raises(FleetError, match="last admin with a password"):
            act()
    sql("UPDATE sessions SET ends_at = ends_at - interval '24 hours'")
    assert "/login" in page.reload().url


def test_a_password_works_while_the_provider_is_down(browser, site, configure):
    configure(oidc_issuer="http://127.0.0.1:9", oidc_client_id="panel")
    add_user("local", "admin")
    page = browser.new_context().new_page()
    page.goto(f"{site}/login")

    page.get_by_role("link", name="Use single sign-on").click()

    expect(page.get_by_role("alert")).to_contain_text("The provider did not answer")
    page.get_by_label("Name").fill("local")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    expect(page.locator(".who")).to_contain_text("local · admin")

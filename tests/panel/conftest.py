import re
import threading

import pytest

from jobs.actions.people import tokens, users
from panel.app import create_app
from tests.support.configuring import configured
from tests.support.records import PASSWORD, USER, add_user, admin_id


class Browser:
    def __init__(self, app):
        self.client = app.test_client()
        self.get = self.client.get

    def post(self, path, data=(), **options):
        token = re.search(r'name="csrf_token" value="(.+?)"', self.get("/login").text)[1]
        return self.client.post(path, data={"csrf_token": token, **dict(data)}, **options)

    def log_in(self, password=PASSWORD, name="Admin", **options):
        return self.post("/login", {"name": name, "password": password}, **options)


class Api:
    def __init__(self, app, token):
        self._client, self.headers = app.test_client(), {"Authorization": f"Bearer {token}"}

    def __call__(self, route, **body):
        method, path = route.split()
        return self._client.open(path, method=method, json=body or None, headers=self.headers)


@pytest.fixture(scope="session")
def one_app(servers):
    with configured(home=servers):
        return create_app()


@pytest.fixture
def app(one_app, store, monkeypatch, tmp_path):
    # A page reads the log of a local Marquee's Genie, and must not ask this machine's Docker.
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    yield one_app
    # A page asks Genies in the background, which could cache settings from between two tests.
    for thread in threading.enumerate():
        if thread.name.endswith("(concurrently)"):
            thread.join()


@pytest.fixture
def stranger(app):
    return Browser(app)


@pytest.fixture
def admin(app):
    users.set_password(USER, admin_id(), PASSWORD)
    browser = Browser(app)
    assert browser.log_in().location == "/"
    return browser


@pytest.fixture
def api(app):
    return Api(app, tokens.add(USER, admin_id(), "test"))


@pytest.fixture
def person(app):
    """Makes a user, with a browser that is logged in and a token."""

    def make(name, role):
        user, browser = add_user(name, role), Browser(app)
        assert browser.log_in(name=name).location == "/"
        browser.user, browser.actor = user, user.actor
        browser.api = Api(app, tokens.add(user.actor, user.id, "test"))
        return browser

    return make

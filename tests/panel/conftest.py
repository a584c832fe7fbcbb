import re

import pytest

from jobs.actions import users
from panel.app import create_app
from tests.support.records import USER

PASSWORD = "a made-up password"


class Browser:
    def __init__(self, app):
        self.client = app.test_client()
        self.get = self.client.get

    def post(self, path, data=(), **options):
        token = re.search(r'name="csrf_token" value="(.+?)"', self.get("/login").text)[1]
        return self.client.post(path, data={"csrf_token": token, **dict(data)}, **options)

    def log_in(self, password=PASSWORD):
        return self.post("/login", {"name": "Admin", "password": password})


@pytest.fixture
def app(store):
    return create_app()


@pytest.fixture
def stranger(app):
    return Browser(app)


@pytest.fixture
def admin(app):
    users.set_password(USER, "admin", PASSWORD)
    browser = Browser(app)
    assert browser.log_in().location == "/"
    return browser

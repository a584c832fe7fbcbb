import pytest

from lab.services.github import TOKEN, ScriptedGitHub
from tests.support.local_genie import LocalGenie
from tests.support.records import running_chat


@pytest.fixture
def local(tmp_path, monkeypatch):
    (tmp_path / "genie").mkdir()
    genie = LocalGenie(tmp_path / "genie", monkeypatch)
    yield genie
    genie.kill()


@pytest.fixture
def running(marquee, local):
    """Makes a running chat with these settings, which the local Genie plays."""

    def make(**fields):
        chat = running_chat(marquee, **{"approval": "unattended", **fields})
        local.start(chat)
        return chat

    return make


@pytest.fixture
def github(tmp_path):
    (files := tmp_path / "files").mkdir()
    (files / "README.md").write_text("Read me\n")
    with ScriptedGitHub(tmp_path / "github", "127.0.0.1") as forge:
        url = forge.url + forge.repository("app", files)
        forge.settings = {"git_url": url, "git_token": TOKEN, "git_forge": "github"}
        yield forge

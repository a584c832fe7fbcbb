import io

from tests.support.records import add_agent, at_once, sql


def test_a_form_that_arrives_several_times_at_once_acts_once(admin, monkeypatch):
    monkeypatch.setattr("panel.once.PATIENCE_SECONDS", 60)
    form = {"name": "ci", "role": "viewer", "once": "made-up"}
    admin.get("/account")  # makes the session's CSRF secret, or each thread would make its own

    replies = at_once(lambda _: admin.post("/account/tokens", form), range(5))

    assert [reply.location for reply in replies] == ["/account"] * 5
    assert sql("SELECT name FROM api_tokens") == [("ci",)]


def test_a_repeated_upload_brings_no_file_back_and_another_one_is_no_repeat(admin):
    page = f"/agents/{add_agent().id}/files"

    for name in ("a", "a", "b"):
        sql("DELETE FROM mounted_files")
        admin.post(page, {"files": (io.BytesIO(b""), name), "once": "made-up"})

    assert sql("SELECT detail FROM events WHERE kind = 'edited' ORDER BY id") == [
        ("Changed: files.a.",),
        ("Changed: files.b.",),
    ]


def test_a_refresh_takes_neither_a_notice_nor_a_new_token_from_the_page_they_are_for(admin):
    admin.post("/account/tokens", {"name": "ci", "role": "viewer"})
    admin.post("/account/platform-key", {"key": "made-up"})

    refreshed = admin.get("/account", headers={"X-Panel": "refresh"})

    assert "Set-Cookie" not in refreshed.headers
    page = admin.get("/account").text
    for text in ("Saved.", "Copy this token now"):
        assert (text in refreshed.text, text in page) == (False, True)

"""The panel in Chromium, on real Postgres and Redis, with no worker and no Marquee."""

import threading

import pytest
from werkzeug.serving import make_server


def pytest_itemcollected(item):
    item.add_marker("slow")


@pytest.fixture
def site(app, monkeypatch):
    monkeypatch.setitem(app.config, "SEND_FILE_MAX_AGE_DEFAULT", 3600)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    server.daemon_threads = False  # so that no request outlives its test
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()
    thread.join()


@pytest.fixture
def tab(site, admin, browser):
    """Opens a path in a new tab of the admin's browser. A script's error fails the test."""
    context, errors = browser.new_context(base_url=site), []
    context.add_cookies(
        [{"name": "panel", "value": admin.client.get_cookie("panel").value, "url": site}]
    )
    context.on("weberror", lambda error: errors.append(error.error))

    def open_tab(path):
        page = context.new_page()
        page.goto(path, referer=site + path)  # as after a form, which wakes no Genie
        return page

    yield open_tab
    context.close()
    assert errors == []

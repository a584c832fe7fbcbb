"""A dev server in a Genie, in a browser. test_certificates.py has the other three TLS modes."""

from playwright.sync_api import expect

from lab.shell import wait_for
from tests.support import workspace

ECHO = """
from http.server import *
class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(302 if self.path == "/away" else 200)
        self.send_header("Location", "http://localhost:3000/there")
        self.send_header("Content-Type", "text/plain")
        self.send_header("Set-Cookie", "own=1")
        self.send_header("Access-Control-Allow-Origin", self.headers["Origin"] or "*")
        self.send_header("Access-Control-Allow-Credentials", "true")
        self.end_headers()
        self.wfile.write(f"{self.path} {len(body)}\\n{self.headers}".encode())
    do_POST = do_GET
ThreadingHTTPServer(("127.0.0.1", 3000), Echo).serve_forever()
"""


def test_vite_hot_reloads_behind_the_genies_login_and_apart_from_it(fleet, page, browser):
    chat = fleet.start()
    workspace.start_vite(fleet, chat)
    fleet.inside(chat, f"cat >echo.py <<'END'\n{ECHO}\nEND")
    workspace.in_the_background(fleet, chat, "python3 echo.py", 3000)
    url = fleet.genie(chat).target.url
    page.goto(f"{fleet.plane.url}/genies/{chat.id}")
    stranger = browser.new_context(ignore_https_errors=True).new_page()

    preview = workspace.open_preview(page, 5173)

    workspace.check_that_it_hot_reloads(fleet, chat, preview)
    assert preview.url == f"{url.replace('aladdin', 'aladdin-5173')}/"
    workspace.check_that_it_is_apart(fleet, chat, page, preview, stranger)
    expect(page.frame_locator("iframe").locator("#ports li")).to_have_count(2)

    # The server sees a browser on its own machine, and no cookie but its own.
    echo = workspace.open_preview(page, 3000)
    expect(echo.locator("body")).to_contain_text("Host: localhost:3000")
    post = "fetch('/a%2Fb?c=%20', {method: 'POST', body: 'x'.repeat(2e7)}).then((r) => r.text())"
    said = echo.evaluate(post)
    assert said.startswith("/a%2Fb?c=%20 20000000\n")
    assert ("Origin: http://localhost:3000\n" in said, "Cookie: own=1\n" in said) == (True, True)
    assert ("__Host" in said, "Forwarded" in said) == (False, False)
    address = echo.url
    echo.goto(f"{address}away")
    assert echo.url == f"{address}there"

    # Another Genie's page is the same site, and still gets nothing.
    other = page.context.new_page()
    other.goto(url.replace("aladdin", "jafar"))
    with other.expect_response(address) as answer:
        other.evaluate(
            "(url) => void fetch(url, {credentials: 'include', mode: 'no-cors'})", address
        )
    assert answer.value.status == 403

    # A bookmark leads through the Genie's own sign-in, and back.
    stranger.goto(f"{address}deep?a=1")
    stranger.get_by_role("link", name="Sign in").click()
    stranger.get_by_label("password").fill(fleet.ctl("password", "reviewer"))
    stranger.keyboard.press("Enter")
    expect(stranger.locator("body")).to_contain_text("/deep?a=1 0")
    assert stranger.goto(f"{url}/preview/39000").status == 502

    page.get_by_role("button", name="Log out").click()
    wait_for(lambda: echo.reload().status == 401, "the preview to close")

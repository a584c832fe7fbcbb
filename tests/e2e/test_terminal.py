"""The Genie's page, with a mouse and by touch."""

import tarfile

from playwright.sync_api import expect

from lab.shell import wait_for
from tests.support.workspace import screen

PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}
CLIPBOARD = ["clipboard-read", "clipboard-write"]
ODD_NAME = "<img src=x> é#%.bin"


def opened(fleet, browser, chat, **options):
    context = browser.new_context(ignore_https_errors=True, permissions=CLIPBOARD, **options)
    page = fleet.log_in(context.new_page())
    page.goto(f"{fleet.plane.url}/genies/{chat.id}")
    frame = page.frame_locator("iframe")
    expect(frame.locator(".xterm")).to_be_visible()
    expect(frame.locator("#link")).to_be_hidden()
    return page, frame


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def width(fleet, chat):
    return int(fleet.inside(chat, "tmux -L genie display -p -t cli '#{window_width}'"))


def test_the_real_cli_takes_a_new_line_and_a_paste_and_outlives_ctrl_z(fleet, browser):
    chat = fleet.start(image="")
    page, frame = opened(fleet, browser, chat)
    rows = frame.locator(".xterm-rows")
    expect(rows).to_contain_text("for shortcuts")
    page.evaluate("navigator.clipboard.writeText('pasted é')")

    page.keyboard.press("Control+z")
    expect(frame.locator("#news")).to_contain_text("cannot be suspended")
    page.keyboard.type("First line")
    expect(rows).to_contain_text("First line")
    page.keyboard.press("Shift+Enter")
    page.keyboard.press("Control+v")
    expect(rows).to_contain_text("pasted é")
    page.keyboard.press("Enter")

    wait_for(
        lambda: "First line\npasted é" in [each.question for each in fleet.model.requests], "it"
    )


def test_with_a_mouse_the_shell_copies_scrolls_and_suspends_as_on_a_desktop(fleet, genie, browser):
    page, frame = opened(fleet, browser, genie)
    frame.get_by_role("tab", name="Shell").click()
    rows = frame.locator("#shell .xterm-rows")
    expect(rows).to_contain_text("genie@aladdin:/data/workspace$")

    page.keyboard.type("clear; echo copy-$((6 * 7))-é\n")
    expect(rows).to_contain_text("copy-42-é")
    box = rows.locator("> div").first.bounding_box()
    page.mouse.move(box["x"] + 2, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 5, steps=10)
    page.mouse.up()
    expect(frame.locator("#news")).to_have_text("Copied.")
    assert clipboard(page).strip() == "copy-42-é"

    page.keyboard.type("seq 1000 1200; echo began-$?; cat\n")
    expect(rows).to_contain_text("began-0")
    page.keyboard.press("Control+z")
    expect(rows).to_contain_text("Stopped")
    wait_for(lambda: page.mouse.wheel(0, -600) or "1100" in rows.text_content(), "the history")
    page.keyboard.type("echo after-$((1 + 1))\n")  # with no key lost to the way back
    expect(rows).to_contain_text("after-2")

    page.keyboard.type("kill -9 %1; exit; exit\n")
    expect(rows).not_to_contain_text("after-2")
    expect(rows).to_contain_text("genie@aladdin")


def test_a_terminal_that_reconnects_takes_no_focus_from_a_form(fleet, genie, browser):
    page, frame = opened(fleet, browser, genie)
    page.get_by_text("Purge this Genie").first.click()
    field = page.locator("[name=confirm]")
    field.click()
    page.keyboard.type("rev")

    fleet.inside(genie, "tmux -L genie detach-client -s cli")
    expect(frame.locator("#link")).to_have_text("Reconnecting…")
    expect(frame.locator("#link")).to_be_hidden()
    page.keyboard.type("iew")
    page.locator("iframe").evaluate("(frame) => frame.remove()")  # as after a redeploy
    expect(frame.locator(".xterm")).to_be_visible()
    expect(frame.locator("#link")).to_be_hidden()
    page.keyboard.type("er")

    expect(field).to_have_value("reviewer")


def test_on_a_phone_it_scrolls_selects_has_the_missing_keys_and_shrinks_nothing(
    fleet, genie, browser
):
    opened(fleet, browser, genie)
    wide = wait_for(lambda: width(fleet, genie) > 100 and width(fleet, genie), "the desktop")
    page, frame = opened(fleet, browser, genie, **PHONE)
    frame.locator(".xterm").tap()
    page.keyboard.type("phone")
    for key in ("Esc", "Up", "Left"):
        frame.get_by_role("button", name=key).tap()
    wait_for(lambda: "phone^[^[[A^[[D" in screen(fleet, genie), "the keys")
    assert width(fleet, genie) == wide
    frame.get_by_role("button", name="Fit").tap()
    wait_for(lambda: width(fleet, genie) < 60, "the phone's size")

    frame.get_by_role("tab", name="Shell").tap()
    rows = frame.locator("#shell .xterm-rows")
    expect(rows).to_contain_text("genie@aladdin")
    page.keyboard.type("seq 1000 1200; cat no")
    frame.get_by_role("button", name="Tab", exact=True).tap()
    page.keyboard.type("-\n")
    expect(rows).to_contain_text("precious")
    frame.get_by_role("button", name="Ctrl").tap()
    page.keyboard.type("c")
    expect(rows).to_contain_text("^C")

    rows.scroll_into_view_if_needed()
    box, touch = rows.bounding_box(), page.context.new_cdp_session(page)

    def swipe_down():
        points = [[{"x": 100, "y": box["y"] + 60 + y}] for y in range(0, 240, 40)]
        touch.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": points[0]})
        for point in points[1:]:
            touch.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": point})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return "1000" in rows.text_content()

    wait_for(swipe_down, "the history")
    frame.get_by_role("button", name="Select").tap()
    expect(frame.locator("#selectable")).to_contain_text("1000\n1001")
    page.close()
    wait_for(lambda: width(fleet, genie) == wide, "the desktop's size")
    fleet.inside(genie, "tmux -L genie kill-session -t shell")


def test_files_are_browsed_uploaded_and_downloaded(fleet, genie, browser):
    fleet.inside(genie, "mkdir -p box/inner; mkfifo box/pipe; echo kept >box/inner/a")
    page, frame = opened(fleet, browser, genie)
    content, news = bytes(range(256)) * 20_000, frame.locator("#file-news")

    def upload(data):
        file = {"name": ODD_NAME, "mimeType": "text/html", "buffer": data}
        frame.locator("#upload").set_input_files(file)

    def download(name):
        with page.expect_download() as started:
            frame.get_by_role("button", name=f"Download {name}").click()
        return started.value

    frame.get_by_role("tab", name="Files").click()
    frame.get_by_role("button", name="box/", exact=True).click()
    expect(frame.locator("#entries li")).to_have_count(2)
    upload(b"first")
    expect(news).to_have_text(f"{ODD_NAME} was uploaded.")
    upload(b"second")
    frame.get_by_role("button", name="Keep it").click()
    expect(news).to_contain_text("was kept as it is")
    assert download(ODD_NAME).path().read_bytes() == b"first"
    page.route("**/api/files?*offset=2*", lambda route: route.abort(), times=1)
    upload(content)
    frame.get_by_role("button", name="Replace it").click()
    expect(news).to_contain_text("was uploaded.")

    whole = download(ODD_NAME)
    assert whole.path().read_bytes() == content
    assert page.context.new_page().goto(whole.url).status == 401  # it has been used
    with tarfile.open(download("inner").path()) as archive:
        assert archive.extractfile("inner/a").read() == b"kept\n"
    frame.get_by_role("button", name="Download pipe").click()
    expect(news).to_have_text("It cannot be read.")
    assert frame.locator("img").count() == 0
    assert fleet.inside(genie, "ls -A box | wc -l; rm -r box") == "3"

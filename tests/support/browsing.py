"""Shorthand for tests that use the panel in Chromium."""

import contextlib


def press(page, button, within=None):
    """Send a form, and return the panel's answer once the page has taken it in."""
    with answer_in(page) as answers:
        (within or page).get_by_role("button", name=button, exact=True).first.click()
    return answers[0]


@contextlib.contextmanager
def answer_in(page):
    answers = []
    with page.expect_response(lambda response: response.request.method == "POST") as caught:
        yield answers
    answers.append(caught.value)
    # A form is busy until its refusal is shown, or its page is replaced.
    page.locator("form[aria-busy]").wait_for(state="detached")
    page.wait_for_load_state()


def refresh(page):
    """Do now what an open page does every few seconds."""
    page.evaluate("import('/static/live.js').then((live) => live.refresh())")


def go_stale(page):
    """Keep the page from following changes, as in a tab in the background."""
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
    return page


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    return page


def upload(name, content=b"text"):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}

"""Read what GitHub or Gitea says has happened, and whether a routine is meant by it."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from fleet.errors import FleetError

# Every comment that a routine posts begins with this.
OWN_MARK = "<!-- genie-fleet"
COMMENTS = ("issue_comment", "pull_request_review_comment")
MOST_TEXT_CHARACTERS = 66_000  # a little more than GitHub takes


class Event(BaseModel):
    """What is kept of an event, apart from its payload."""

    kind: Literal["label", "mention"]
    repository: str  # OWNER/NAME, in lower case
    sender: str
    issue: int  # or pull request; they share their numbers
    is_pull: bool
    title: str
    # Gitea says only that labels have changed. Its timeline from this time on says which, and how.
    labels_changed_at: datetime | None = None

    @property
    def place(self) -> str:
        return f"{'pull request' if self.is_pull else 'issue'} #{self.issue}"

    @property
    def cause(self) -> str:
        did = "labelled" if self.kind == "label" else "commented on"
        did = "changed the labels of" if self.labels_changed_at else did
        return f"{self.sender} {did} {self.place}"


class _User(BaseModel):
    login: Annotated[str, Field(pattern=r"^[\w.\[\]-]{1,100}$")]
    type: str = "User"


class _Label(BaseModel):
    name: str


class _Issue(BaseModel):
    number: Annotated[int, Field(gt=0, lt=2**63)]
    title: str
    body: str | None = None
    state: str = "open"
    html_url: str = ""
    updated_at: AwareDatetime
    user: _User | None = None
    pull_request: Any = None


class _Comment(BaseModel):
    body: str | None = None
    content: str | None = None  # Gitea's word, in a review
    path: str | None = None
    line: int | None = None
    diff_hunk: str | None = None

    @property
    def text(self) -> str:
        return self.body or self.content or ""


class _Repository(BaseModel):
    full_name: str


class _Body(BaseModel):
    action: str
    sender: _User
    repository: _Repository
    issue: _Issue | None = None
    pull_request: _Issue | None = None
    label: _Label | None = None
    comment: _Comment | None = None
    review: _Comment | None = None


@dataclass(frozen=True)
class Heard:
    event: Event
    payload: str


class NotMeantError(Exception):
    """The event is in order, and no reason for a task. The message says why."""


def read(kind: str, document: Any, repository: str, label: str, mention: str) -> Heard:
    """`kind` is the header X-GitHub-Event, which Gitea sends too. `repository` is OWNER/NAME."""
    if kind != "issues" and kind != "issue_comment" and not kind.startswith("pull_request_"):
        raise NotMeantError("Only labels, comments and reviews count.")
    try:
        body = _Body.model_validate(document)
    except ValidationError:
        raise FleetError("That is not an event as GitHub or Gitea sends it.") from None
    if body.repository.full_name.lower() != repository.lower():
        raise NotMeantError("It is of another repository than the Agent's.")
    if (issue := body.issue or body.pull_request) is None:
        raise NotMeantError("It names no issue.")
    if body.sender.type == "Bot":
        raise NotMeantError("It comes from a bot.")
    if kind == "issues":
        return _of_a_label(body, issue, label)
    is_new = (
        body.action == "created" if kind in COMMENTS else body.action in ("submitted", "reviewed")
    )
    if not (is_new and (comment := body.comment or body.review)):
        raise NotMeantError("Only a new comment or review counts.")
    _check_mention(comment.text, mention, body.sender.login)
    return _heard("mention", body, issue, comment)


def _of_a_label(body: _Body, issue: _Issue, label: str) -> Heard:
    if label and body.action == "label_updated":
        heard = _heard("label", body, issue)
        event = heard.event.model_copy(update={"labels_changed_at": issue.updated_at})
        return Heard(event, heard.payload)
    if body.action == "labeled" and body.label and body.label.name.casefold() == label.casefold():
        return _heard("label", body, issue)
    raise NotMeantError("No issue has got the routine's label.")


def _check_mention(text: str, mention: str, sender: str) -> None:
    if text.startswith(OWN_MARK) or f"@{sender}".casefold() == mention.casefold():
        raise NotMeantError("It is the Genie's own comment.")
    # An answer often quotes the comment that had the mention.
    unquoted = re.sub(r"(?m)^[ \t]*>.*", "", text)
    pattern = rf"(?<![\w@/`.-]){re.escape(mention)}(?![\w/-]|\.\w)"
    if not (mention and re.search(pattern, unquoted, re.IGNORECASE)):
        raise NotMeantError("It does not have the routine's mention.")


def _heard(
    kind: Literal["label", "mention"], body: _Body, issue: _Issue, comment: _Comment | None = None
) -> Heard:
    is_pull = bool(body.pull_request or issue.pull_request)
    title = " ".join(re.sub("[\0-\x1f\ud800-\udfff]", " ", issue.title).split())[:200]
    event = Event(
        kind=kind,
        repository=body.repository.full_name.lower(),
        sender=body.sender.login,
        issue=issue.number,
        is_pull=is_pull,
        title=title,
    )
    payload: dict[str, Any] = {
        "pull_request" if is_pull else "issue": {
            "number": issue.number,
            "url": issue.html_url[:2000],
            "state": issue.state[:20],
            "author": issue.user and issue.user.login,
            "title": title,
            "body": (issue.body or "")[:MOST_TEXT_CHARACTERS],
        }
    }
    if comment:
        where = comment.model_dump(include={"path", "line", "diff_hunk"}, exclude_none=True)
        said = {"author": event.sender, "body": comment.text[:MOST_TEXT_CHARACTERS]}
        payload["comment"] = said | {key: str(value)[-10_000:] for key, value in where.items()}
    text = json.dumps(payload, indent=2, ensure_ascii=False)
    return Heard(event, text.encode(errors="replace").decode())

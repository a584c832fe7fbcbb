"""What a Genie reports of a task. It is untrusted, so it is bounded and cleaned as it is read."""

import re
import unicodedata
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationInfo

from fleet.access.redaction import Redactor

M = TypeVar("M", bound=BaseModel)
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def _hidden(text: str, info: ValidationInfo) -> str:
    assert isinstance(info.context, Redactor)
    return info.context.hide(text)


def _clean(text: str, info: ValidationInfo) -> str:
    assert isinstance(info.context, Redactor)
    # Twice, since taking characters out can join the halves of a secret.
    return info.context.hide(info.context.clean(_TERMINAL_CODE.sub("", text)))


def visible(text: str) -> str:
    """Spell out the characters that a screen would hide, or that would reorder the others."""
    return re.sub(
        r"[^\t\n -~]",
        lambda each: (
            ascii(each[0])[1:-1] if unicodedata.category(each[0]) in ("Cc", "Cf") else each[0]
        ),
        text,
    )


def _web_address(text: str) -> str:
    return text if re.fullmatch(r"https?://\S+", text) else ""


def _at_most(characters: int) -> AfterValidator:
    return AfterValidator(lambda text: text[:characters])


Clean = Annotated[str, AfterValidator(_clean)]
Line = Annotated[Clean, _at_most(4100)]
Block = Annotated[Clean, _at_most(65_000)]
# For what a person approves or reviews.
Exact = Annotated[str, AfterValidator(_hidden), AfterValidator(visible), _at_most(650_000)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Key = Annotated[str, Field(pattern=r"^[0-9a-f]{1,32}$")]
Branch = Annotated[str, Field(pattern=r"^[^\x00-\x20\x7f]{0,255}$")]


class Event(BaseModel):
    kind: Literal["text", "thought", "tool", "answer", "note", "cut"]
    key: Line = ""
    title: Line = ""
    status: Line = ""
    text: Block = ""
    output: Block = ""


class Request(BaseModel):
    id: Key
    kind: Literal["command", "edit", "tool", "question"]
    title: Exact
    text: Exact
    covers: Line


class ChangedFile(BaseModel):
    path: Exact
    binary: bool = False
    added: Count = 0
    removed: Count = 0


class Changes(BaseModel):
    # Not cleaned: without its carriage returns it would not apply.
    patch: Annotated[str, AfterValidator(_hidden), AfterValidator(lambda t: t.replace("\0", ""))]
    files: Annotated[list[ChangedFile], Field(max_length=1000)]
    is_cut: bool
    is_pushed: bool
    branch: Branch = ""
    base: Branch = ""


class Check(BaseModel):
    status: Annotated[int, Field(ge=-255, le=255)]
    output: Block


class Chore(BaseModel):
    url: Annotated[Line, AfterValidator(_web_address)] = ""
    problem: Line = ""
    is_pushed: bool = False


class End(BaseModel):
    state: Literal["done", "failed", "cancelled", "interrupted"]
    detail: Line = ""
    reply: Annotated[Clean, _at_most(1_001_000)] = ""
    is_cut: bool = False  # whether the transcript lacks its end
    changes: Changes | None = None
    check: Check | None = None
    pull: Chore | None = None


class Progress(BaseModel):
    refusal: Line = ""
    events: list[Event] = []
    cursor: Annotated[int, Field(ge=0, lt=2**62)] = 0
    is_ending: bool = False  # it does no more work, and its end is about to follow
    doing: Line = ""
    used_up_budget: Line = ""
    requests: Annotated[list[Request], Field(max_length=200)] = []
    end: End | None = None


def read(model: type[M], document: Any, redactor: Redactor) -> M:
    return model.model_validate(_storable(document), context=redactor)


def _storable(value: Any) -> Any:
    """Replace the halves of characters, which JSON can carry and UTF-8 cannot."""
    if isinstance(value, dict):
        return {key: _storable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_storable(inner) for inner in value]
    return value.encode(errors="replace").decode() if isinstance(value, str) else value

"""An admin's own price for a model. It outranks that of the genai-prices library."""

from typing import Annotated

from pydantic import AfterValidator, Field

from fleet.support.validation import Input, matching

Dollars = Annotated[float, Field(ge=0, le=10**9)]
ModelName = Annotated[
    str, matching(r"[!-~]{1,200}", "A model's name is one word"), AfterValidator(str.lower)
]


class Price(Input):
    """In dollars for a million tokens. A cache price that is not given is that of the input."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None

    def in_full(self) -> dict[str, float]:
        return {name: self.input if usd is None else usd for name, usd in self}


def dollars(usd: float | None) -> str:
    """Write an amount so that a small one does not look like nothing."""
    if usd is None:
        return "no price"
    if 0 < usd < 0.0001:
        return "< $0.0001"
    return f"${usd:,.2f}" if usd >= 1 or round(usd, 4) == round(usd, 2) else f"${usd:.4f}"

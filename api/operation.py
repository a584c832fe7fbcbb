"""One operation: a function whose signature is its contract."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, WithJsonSchema, create_model

from fleet.access.policy import Actor, Right
from fleet.support.validation import Input, check_document, plainly

Version = Annotated[
    Annotated[int, Field(ge=0, lt=2**63)] | None,
    Field(description="The `version` that you read. What has changed since is then not replaced."),
]
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    rights: tuple[Right, ...]  # any one of them will do; the action then checks the particulars
    function: Callable[..., Any]

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def path_names(self) -> list[str]:
        return re.findall(r"\{(\w+)\}", self.path)

    @property
    def has_body(self) -> bool:
        return self.method != "GET"

    @functools.cached_property
    def arguments(self) -> type[BaseModel]:
        _actor, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
        }
        return create_model(self.name, __base__=Input, **fields)

    @functools.cached_property
    def result(self) -> TypeAdapter[Any]:
        return TypeAdapter(inspect.signature(self.function).return_annotation)

    def call(self, actor: Actor, arguments: Mapping[str, Any]) -> Any:
        """Check the caller's right, validate the JSON arguments, and return the result as JSON."""
        actor.require_any(*self.rights)
        return self.result.dump_python(self.function(actor, **self.checked(arguments)), mode="json")

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        check_document(arguments)
        with plainly():
            return dict(self.arguments.model_validate(arguments))


OPERATIONS: dict[str, Operation] = {}


def operation(route: str, *rights: Right) -> Callable[[F], F]:
    def register(function: F) -> F:
        method, path = route.split()
        OPERATIONS[function.__name__] = Operation(method, path, rights, function)
        return function

    return register


def some_fields_of(model: type[BaseModel]) -> WithJsonSchema:
    """Describe a mapping that holds any of the model's fields.

    It is not validated here. The action lays it over the stored config, and validates that.
    """
    fields = model.model_json_schema()["properties"]
    shallow = {n: {"type": f["type"]} if "$ref" in str(f) else f for n, f in fields.items()}
    return WithJsonSchema({"type": "object", "properties": shallow, "additionalProperties": False})

"""The OpenAPI document, from the operations' own signatures."""

import functools
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from api import OPERATIONS
from api.operation import Operation

_ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {"error": {"type": "string"}, "where": {"type": "array", "items": {}}},
}


@functools.cache
def document() -> dict[str, Any]:
    adapters: list[Any] = [
        part
        for each in OPERATIONS.values()
        for part in (
            (each.name, "validation", TypeAdapter(each.arguments)),
            (each.name, "serialization", each.result),
        )
    ]
    schemas, shared = TypeAdapter.json_schemas(
        adapters, ref_template="#/components/schemas/{model}"
    )
    paths: dict[str, Any] = {}
    for each in OPERATIONS.values():
        arguments = shared["$defs"].pop(each.name)
        described = _describe(each, arguments, schemas[each.name, "serialization"])
        paths.setdefault(f"/api{each.path}", {})[each.method.lower()] = described
    return {
        "openapi": "3.1.0",
        "info": {"title": "genie-fleet", "version": version("genie-fleet")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe(operation: Operation, arguments: dict[str, Any], result: Any) -> dict[str, Any]:
    fields, required = arguments["properties"], arguments.get("required", [])
    outside = operation.path_names if operation.has_body else list(fields)
    described: dict[str, Any] = {
        "operationId": operation.name,
        "summary": operation.function.__doc__,
        "description": f"Takes the role {operation.rights[0].standing.role}. "
        f"A limited token needs: "
        f"{' or '.join(operation.rights)}.",
        "tags": [operation.function.__module__.rpartition(".")[2]],
        "parameters": [
            {
                "name": name,
                "in": "path" if name in operation.path_names else "query",
                "required": name in required,
                "schema": fields.pop(name),
            }
            for name in outside
        ],
        "responses": {
            "200": {"description": "Done.", **_json(result)},
            "default": {"description": "Refused, and nothing changed.", **_json(_ERROR)},
        },
    }
    if fields:
        needed = [name for name in required if name in fields]
        body = arguments | {"required": needed}
        described["requestBody"] = {"required": bool(needed), **_json(body)}
    return described


def _json(schema: Any) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}

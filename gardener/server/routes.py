"""HTTP routes and the OpenAPI document, made from the table of operations."""

import inspect
import json
import re
from functools import cached_property
from typing import Annotated, Any, get_origin

from fastapi import APIRouter, Body, Depends, Header, Query, Request, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from gardener.api.errors import ErrorBody
from gardener.api.operation import BRAIN, Call, Operation, Paging

MAX_PAGE = 10_000
ERRORS: dict[int | str, dict[str, Any]] = {key: {"model": ErrorBody} for key in ("4XX", "5XX")}

# Generated clients use the names of schemas, so a class that is renamed keeps its released one.
SCHEMA_NAMES = {
    "BlockDefinition": "Definition",
    "BlocksEdit": "Edit",
    "ErrorBody": "Failure",
    "ErrorDetail": "Problem",
    "InjectedContext": "Context",
    "LocateRequest": "Whereabouts",
    "MemoryChange": "Verb",
    "PlanMatches": "Bearing",
    "PlanRequest": "Plan",
}

_Deadline = Annotated[
    float | None,
    Header(alias="Gardener-Deadline-Ms", ge=0, description="The longest to wait at the barrier."),
]


class OperationEndpoint:
    """An operation as an ASGI endpoint. Building every route would take a sixth of a restart."""

    def __init__(self, operation: Operation[..., Any]) -> None:
        self.operation = operation

    @cached_property
    def router(self) -> APIRouter:
        router = authenticated_router()
        _add_route(router, self.operation)
        return router

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.router(scope, receive, send)


def authenticated_router() -> APIRouter:
    documented_token = Depends(HTTPBearer(auto_error=False))  # `Guard` is what checks it
    return APIRouter(dependencies=[documented_token], responses=ERRORS)


def _add_route(router: APIRouter, operation: Operation[..., Any]) -> None:
    """An operation's route. FastAPI reads parameters from a signature, so one is made here."""
    of_a_brain = operation.path.startswith(BRAIN)

    async def endpoint(request: Request, deadline_ms: float | None = None, **given: Any) -> Any:
        brain = given.pop("name") if of_a_brain else ""
        async with Call(request.state.agents, request.state.caller, brain, deadline_ms) as call:
            return await operation(call, **given)

    declared = inspect.signature(operation.handler)
    parameters = [_parameter("request", Request)]
    parameters += map(_from_request, list(declared.parameters.values())[1:])
    parameters += [_parameter("name", str)] if of_a_brain else []
    parameters += [_parameter("deadline_ms", _Deadline, None)] if operation.waits else []
    endpoint.__signature__ = declared.replace(parameters=parameters)  # type: ignore[attr-defined]
    answer = declared.return_annotation
    raw = isinstance(answer, type) and issubclass(answer, Response)
    router.add_api_route(
        operation.path,
        endpoint,
        methods=[operation.method],
        name=operation.name,
        description=inspect.getdoc(operation.handler),
        tags=[operation.tag],
        **({"response_class": answer} if raw else {}),
    )


def with_released_names(document: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI document, with `SCHEMA_NAMES` applied."""
    text = re.sub(
        r"(?<=#/components/schemas/)\w+",
        lambda found: SCHEMA_NAMES.get(found[0], found[0]),
        json.dumps(document),
    )
    renamed: dict[str, Any] = json.loads(text)
    schemas = renamed["components"]["schemas"]
    moved = {name: schemas.pop(name) for name in SCHEMA_NAMES if name in schemas}
    for name, schema in moved.items():
        schemas[SCHEMA_NAMES[name]] = schema | {"title": SCHEMA_NAMES[name]}
    return renamed


def _from_request(parameter: inspect.Parameter) -> inspect.Parameter:
    """A handler's parameter, marked with the part of the request that holds it."""
    name, kind, default = parameter.name, parameter.annotation, parameter.default
    if kind is Paging:
        return _parameter(name, Annotated[Paging, Depends(_paging)])
    if isinstance(default, BaseModel):  # a body that may be left out
        return _parameter(name, Annotated[kind, Body(default_factory=kind)])
    if any(get_origin(each) is list for each in getattr(kind, "__args__", ())):
        return _parameter(name, Annotated[kind, Query()], default)
    return _parameter(name, kind, default)


def _parameter(name: str, kind: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)


async def _paging(
    limit: Annotated[int, Query(ge=0, le=MAX_PAGE)] = 1000,
    offset: Annotated[int, Query(ge=0, lt=2**63)] = 0,
) -> Paging:
    return Paging(limit, offset)

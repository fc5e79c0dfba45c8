"""Prefect: job variables for ECS and Kubernetes work pools, and a task runner for a mixed Dask cluster.

A Prefect tag is one string, so `hw/gpu=1` stands for the tag `hw/gpu` with the value `1`.
"""

import copy
import json
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from prefect.utilities.templating import apply_values

from . import _native, _task_definitions
from ._errors import InputError, RefusedError
from ._resolver import Call, Json, Resolver, SitePath

if TYPE_CHECKING:
    from ._prefect_dask import DaskTaskRunner

__all__ = ["DaskTaskRunner", "job_template", "job_variables", "request"]

_CALL, _DEFINITION = "task_run_request", "task_definition"
_MAIN_OVERRIDE = (_CALL, "overrides", "containerOverrides", 0)
_MAIN_DEFINITION = (_DEFINITION, "containerDefinitions", 0)
_POD = ("job_manifest", "spec", "template", "spec")
_MAIN_CONTAINER = (*_POD, "containers", 0)
_RESOURCES = (*_MAIN_CONTAINER, "resources")
_DEVICE_VARIABLES = {"nvidia": "nvidia_gpus", "amd": "amd_gpus", "intel": "gaudis", "aws": "neurons", "google": "tpus"}
_LIMITS = {
    "disk_limit": "ephemeral-storage",
    **{name: _native.DEVICE_RESOURCES[vendor] for vendor, name in _DEVICE_VARIABLES.items()},
}
# What takes a template's own value away. Prefect would send None on as a null.
_EMPTY: Json = {"array": [], "object": {}, "string": "0"}
_Path = tuple[str | int, ...]
_Apply = Callable[[Json, str, bool], Json]
"""Takes a document, its main container, and whether this is only a trial."""

# The variables that Prefect's own templates lack, each with its place and its JSON type.
_ECS: dict[str, tuple[_Path, str]] = {
    "resource_requirements": ((*_MAIN_OVERRIDE, "resourceRequirements"), "array"),
    "ephemeral_storage": ((_CALL, "overrides", "ephemeralStorage"), "object"),
    "placement_constraints": ((_CALL, "placementConstraints"), "array"),
    "runtime_platform": ((_DEFINITION, "runtimePlatform"), "object"),
    "linux_parameters": ((*_MAIN_DEFINITION, "linuxParameters"), "object"),
    "shared_gpu": ((*_MAIN_DEFINITION, "resourceRequirements"), "array"),
}
# Prefect's `cpu` and `memory` also set the task's size, which is a hard limit. These set the container's alone.
_CONTAINER_SIZES = {"cpu": "tagfit_container_cpu", "memory": "tagfit_container_memory"}
# What Prefect's ECS worker gives a definition that states no size.
_WORKER_SIZES = {"cpu": 1024, "memory": 2048}
_KUBERNETES: dict[str, tuple[_Path, str]] = {
    **{name: ((*_RESOURCES, "limits", resource), "string") for name, resource in _LIMITS.items()},
    "disk_request": ((*_RESOURCES, "requests", "ephemeral-storage"), "string"),
    "volume_mounts": ((*_MAIN_CONTAINER, "volumeMounts"), "array"),
    "node_selector": ((*_POD, "nodeSelector"), "object"),
    "affinity": ((*_POD, "affinity"), "object"),
    "tolerations": ((*_POD, "tolerations"), "array"),
    "volumes": ((*_POD, "volumes"), "array"),
}


def __getattr__(name: str) -> Any:
    if name != "DaskTaskRunner":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._prefect_dask import DaskTaskRunner

    return DaskTaskRunner


def request(
    tasks: Iterable[Any] = (), tags: Iterable[str] = (), *, max_concurrent: int | None = None
) -> dict[str, Any]:
    """A tagfit request for a flow that has these tags and calls these tasks. Any task may be called many times."""
    steps: dict[str, Json] = {}
    for task in tasks:
        if not hasattr(task, "tags"):
            raise InputError("bad-call", f"{task!r} is not a Prefect task", "mark it with `@task`")
        step = {
            "name": task.name,
            "tags": _pairs(task.tags, f"task {task.name}"),
            "dynamic": max_concurrent is not None,
        }
        if steps.setdefault(task.name, step) != step:
            raise InputError("bad-request", f"two tasks are named `{task.name}`", "give one another `name`")
    return {"run": {"tags": _pairs(tags, "the flow"), "max_concurrent": max_concurrent}, "steps": list(steps.values())}


def _pairs(tags: Iterable[str], place: str) -> dict[str, str]:
    if isinstance(tags, str | Mapping):
        raise InputError("bad-call", f"the tags of {place} are not a list", 'give them as Prefect does: `["hw/gpu=1"]`')
    pairs: dict[str, str] = {}
    for tag in sorted(tags):
        key, equals, value = (part.strip() for part in tag.partition("="))
        if not equals and key.lower().startswith("hw/"):
            raise RefusedError("bad-tag", f"`{tag}` on {place} has no value", "write it as `hw/gpu=1`")
        if equals and pairs.setdefault(key, value) != value and "/" in key:
            raise RefusedError("conflict", f"`{key}` on {place} is both `{pairs[key]}` and `{value}`", "remove one")
    return pairs


def job_template(template: Mapping[str, Any]) -> dict[str, Any]:
    """A work pool's base job template, with the variables that `job_variables` sets. It runs other flows as before."""
    changed = copy.deepcopy(dict(template))
    properties = changed["variables"].setdefault("properties", {})
    for name, (path, kind) in _places(changed).items():
        holder = changed["job_configuration"]
        for part in path[:-1]:
            holder = holder[part] if isinstance(part, int) else holder.setdefault(part, {})
        own, placeholder = holder.get(path[-1]), f"{{{{ {name} }}}}"
        if own == placeholder:
            continue
        if "{{" in json.dumps(own):
            raise InputError(
                "bad-document", f"the template's `{path[-1]}` has a variable of its own", "make it a plain value"
            )
        properties[name] = {"title": f"tagfit: {path[-1]}", "type": kind, **({"default": own} if own else {})}
        holder[path[-1]] = placeholder
    if main := _at(changed["job_configuration"], _MAIN_DEFINITION):
        for size, name in _CONTAINER_SIZES.items():
            own = main.get(size)
            if own is None or isinstance(own, int):
                default = {} if own is None else {"default": own}
                properties[name] = {"title": f"tagfit: the container's {size}", "type": "integer", **default}
                main[size] = f"{{{{ {name} }}}}"
    return changed


def job_variables(
    template: Mapping[str, Any],
    tasks: Iterable[Any] = (),
    tags: Iterable[str] = (),
    *,
    site: SitePath = None,
    variables: Mapping[str, Any] | None = None,
    ecs_client: Any = None,
) -> dict[str, Any]:
    """A deployment's `job_variables`, for a flow that runs these tasks in its own container.

    `template` is the work pool's, from `job_template`. `variables` are the deployment's others, which come back too.
    `ecs_client` is a boto3 client that reads the definition that `task_definition_arn` names.
    """
    places, properties = _places(template), template["variables"].get("properties", {})
    if not places.keys() <= properties.keys():
        raise InputError(
            "bad-document", "the template lacks tagfit's variables", "give the work pool `job_template(...)`"
        )
    values = {name: field["default"] for name, field in properties.items() if field.get("default") is not None}
    values.update(variables or {})
    filled = apply_values(copy.deepcopy(template["job_configuration"]), values)
    resolver, asked = Resolver(site), request(tasks, tags)
    before = copy.deepcopy(filled)

    def apply(document: Json, main: str, is_trial: bool) -> Json:
        if is_trial:
            return resolver._apply(asked, document, Call(container=main, record=False)).document
        return resolver.apply(asked, document, container=main)

    stock = _fit_job(apply, filled) if "job_manifest" in filled else _fit_task(apply, filled, properties, ecs_client)
    if stock is None:
        return dict(variables or {})
    changed = {
        name: (_at(filled, path), kind)
        for name, (path, kind) in places.items()
        if _at(filled, path) != _at(before, path)
    }
    own = {name: _EMPTY[kind] if value is None else value for name, (value, kind) in changed.items()}
    if own.get("tagfit_ephemeral_storage") == {}:
        message = "the template's `ephemeralStorage` is for Fargate alone, and no variable can take it away"
        raise RefusedError("needs-launcher", message, "remove it, and tag the flows that need it `hw/disk`")
    for name in [name for name, value in stock.items() if value is None and properties[name].get("default")]:
        # No variable can take the template's own limit away, and it may be below the request.
        request_name = name.replace("limit", "request")
        stock[name] = stock.get(request_name, values.get(request_name))
    merged = {**(variables or {}), **stock, **own}
    return {name: value for name, value in merged.items() if value is not None or name not in stock}


def _places(template: Mapping[str, Any]) -> dict[str, tuple[_Path, str]]:
    configuration = template.get("job_configuration", {})
    if "job_manifest" not in configuration and _CALL not in configuration:
        raise InputError("bad-document", "this is not the base job template of an ECS or a Kubernetes work pool")
    return {f"tagfit_{name}": place for name, place in (_ECS if _CALL in configuration else _KUBERNETES).items()}


def _at(value: Any, path: _Path) -> Any:
    for part in path:
        value = value[part] if isinstance(part, int) and value else (value or {}).get(part)
    return value


def _fit_task(apply: _Apply, filled: Json, properties: Json, ecs: Any) -> Json | None:
    """Applies the decision to a filled-in template. Returns the sizes and the launch that changed, as variables."""
    call, arn = filled[_CALL], filled[_CALL].get("taskDefinition")
    registered = _task_definitions.describe(ecs, arn) if arn and ecs else None
    main = filled.get("container_name") or _main_container(registered or filled[_DEFINITION])
    _complete_as_the_worker_does(filled, main)

    before = {"run_task": call, "task_definition": registered if arn else filled[_DEFINITION]}
    if not arn:
        after = apply(before, main, False)
    elif registered:
        # Prefect builds no definition now, so what only a definition can carry cannot be had.
        fitted = _task_definitions.fit_arguments(call, registered, lambda each, is_trial: apply(each, main, is_trial))
        after = {**before, "run_task": fitted}
    else:
        after = {**before, **apply({"run_task": call}, main, False)}
    if after == before:
        return None
    filled[_CALL] = after["run_task"]
    if not arn:
        filled[_DEFINITION] = after["task_definition"]

    variables = _launch_variables(after["run_task"])
    if variables == _launch_variables(call):
        variables = {}
    for size, own_variable in _CONTAINER_SIZES.items():
        task, container = _sizes(after, main, size)
        if (task, container) == _sizes(before, main, size):
            continue
        if task is None and own_variable in properties and not arn:
            variables[own_variable] = container
        else:
            variables[size] = _whole_task(after, main, size)
    return variables


def _main_container(definition: Json) -> str:
    names = [container.get("name") or "prefect" for container in definition["containerDefinitions"]]
    return "prefect" if "prefect" in names else str(names[0])


def _complete_as_the_worker_does(filled: Json, main: str) -> None:
    """Fills in what the worker would, so that tagfit sees the task that runs today."""
    call, definition = filled[_CALL], filled[_DEFINITION]
    override, container = _at(filled, _MAIN_OVERRIDE), _at(filled, _MAIN_DEFINITION)
    override["name"] = main
    container["name"] = container.get("name") or main
    # Until the worker has them, these are not yet in ECS's own form.
    override.pop("environment", None)

    is_for_fargate = call.get("launchType") in ("FARGATE", "FARGATE_SPOT")
    for size, default in _WORKER_SIZES.items():
        amount = definition.get(size) or default
        if is_for_fargate:
            definition[size] = str(amount)
        elif container.get(size) is None:
            container[size] = int(amount)
    if is_for_fargate:
        definition.setdefault("networkMode", "awsvpc")

    if call.get("launchType") == "FARGATE_SPOT" and not call.get("capacityProviderStrategy"):
        call["capacityProviderStrategy"] = [{"capacityProvider": "FARGATE_SPOT", "weight": 1}]
    if call.get("capacityProviderStrategy"):
        call.pop("launchType", None)


def _launch_variables(call: Json) -> Json:
    on_fargate = _native.launches_on_fargate(json.dumps(call))
    return {
        # Beside a strategy the worker sends no launch type, but it still builds the definition for this one.
        "launch_type": call.get("launchType") or ("FARGATE" if on_fargate else "EC2"),
        "capacity_provider_strategy": [{"base": 0, **entry} for entry in call.get("capacityProviderStrategy") or []],
    }


def _sizes(document: Json, main: str, size: str) -> tuple[int | None, int | None]:
    """The task's `cpu` or `memory`, and the main container's."""
    overrides, definition = document["run_task"].get("overrides", {}), document["task_definition"] or {}
    containers = [*overrides.get("containerOverrides", []), *definition.get("containerDefinitions", [])]
    task = overrides.get(size) or definition.get(size)
    container = next((each[size] for each in containers if each.get("name") == main and each.get(size)), None)
    return int(task) if task else None, int(container) if container else None


def _whole_task(document: Json, main: str, size: str) -> int | None:
    """A value for Prefect's own `cpu` or `memory`, which sizes the task and its main container alike."""
    task, container = _sizes(document, main, size)
    containers = [
        *document["run_task"]["overrides"]["containerOverrides"],
        *(document["task_definition"] or {}).get("containerDefinitions", []),
    ]
    parts = ("memory", "memoryReservation") if size == "memory" else (size,)
    if any(each.get(part) for each in containers if each.get("name") != main for part in parts):
        raise RefusedError(
            "needs-definition", "Prefect gives the main container the whole task, and others need a part"
        )
    if task is None and size == "cpu":
        logging.getLogger("tagfit").warning(
            "Prefect's `cpu` is also a hard limit on the task, which had none; "
            "to avoid that, give the work pool `job_template(...)` again, and name no `task_definition_arn`"
        )
    return task or container


def _fit_job(apply: _Apply, filled: Json) -> Json | None:
    """Applies the decision to a filled-in template. Returns the sizes that changed, as variables."""
    main = _at(filled, _MAIN_CONTAINER)
    main.pop("env", None)
    job, *needed = apply({"kind": "List", "items": [filled["job_manifest"]]}, main["name"], False)["items"]
    if needed:
        raise RefusedError("needs-launcher", "a Prefect worker cannot create the claim template of a `dra` pool")
    if job == filled["job_manifest"]:
        return None
    filled["job_manifest"] = job
    before, after = main.get("resources") or {}, _at(filled, _RESOURCES) or {}
    added = after.get("limits", {}).keys() - before.get("limits", {}).keys()
    if unknown := added - {"cpu", "memory", *_LIMITS.values()}:
        raise RefusedError(
            "needs-launcher",
            f"the template has no variable for the resource `{min(unknown)}`",
            "add it to the template's limits",
        )
    variables = {}
    for size in ("cpu", "memory"):
        for part in ("request", "limit"):
            amount = _at(after, (f"{part}s", size))
            if amount != _at(before, (f"{part}s", size)):
                variables[f"{size}_{part}"] = None if amount is None else str(amount)
    return variables

"""Prefect: job variables for ECS and Kubernetes work pools, and a task runner for a mixed Dask cluster.

A Prefect tag is one string, so `hw/gpu=1` stands for the tag `hw/gpu` with the value `1`.
"""

import copy
import json
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from prefect.utilities.templating import apply_values

from . import _native
from ._errors import InputError, RefusedError
from ._resolver import Json, Resolver, SitePath

if TYPE_CHECKING:
    from ._prefect_dask import DaskTaskRunner

__all__ = ["DaskTaskRunner", "job_template", "job_variables", "request"]

_CALL, _DEFINITION = "task_run_request", "task_definition"
_MAIN_OVERRIDE = (_CALL, "overrides", "containerOverrides", 0)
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

# The variables that Prefect's own templates lack, each with its place and its JSON type.
_ECS: dict[str, tuple[_Path, str]] = {
    "resource_requirements": ((*_MAIN_OVERRIDE, "resourceRequirements"), "array"),
    "ephemeral_storage": ((_CALL, "overrides", "ephemeralStorage"), "object"),
    "placement_constraints": ((_CALL, "placementConstraints"), "array"),
    "runtime_platform": ((_DEFINITION, "runtimePlatform"), "object"),
    "linux_parameters": ((_DEFINITION, "containerDefinitions", 0, "linuxParameters"), "object"),
    "shared_gpu": ((_DEFINITION, "containerDefinitions", 0, "resourceRequirements"), "array"),
}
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
    return changed


def job_variables(
    template: Mapping[str, Any],
    tasks: Iterable[Any] = (),
    tags: Iterable[str] = (),
    *,
    site: SitePath = None,
    variables: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """A deployment's `job_variables`, for a flow that runs these tasks in its own container.

    `template` is the work pool's, from `job_template`. `variables` are the deployment's others, which come back too.
    """
    places, properties = _places(template), template["variables"].get("properties", {})
    if not places.keys() <= properties.keys():
        raise InputError(
            "bad-document", "the template lacks tagfit's variables", "give the work pool `job_template(...)`"
        )
    values = {name: field["default"] for name, field in properties.items() if field.get("default") is not None}
    values.update(variables or {})
    filled = apply_values(copy.deepcopy(template["job_configuration"]), values)
    fit = _fit_job if "job_manifest" in filled else _fit_task
    resolver, asked = Resolver(site), request(tasks, tags)
    before = copy.deepcopy(filled)
    stock = fit(lambda document, main: resolver.apply(asked, document, container=main), filled)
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
        # The template's own limit is below the request, and would come back.
        stock[name] = stock[name.replace("limit", "request")]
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


def _fit_task(apply: Callable[[Json, str], Json], filled: Json) -> Json | None:
    """Applies the decision to a filled-in template. Returns Prefect's own variables, unless nothing changed."""
    call, definition = filled[_CALL], filled[_DEFINITION]
    main = filled.get("container_name") or definition["containerDefinitions"][0].get("name") or "prefect"
    override = _at(filled, _MAIN_OVERRIDE)
    override["name"] = definition["containerDefinitions"][0]["name"] = main
    # Until the worker has them, these are not yet in ECS's own form.
    override.pop("environment", None)
    if call.get("launchType") == "FARGATE_SPOT" and not call.get("capacityProviderStrategy"):
        call["capacityProviderStrategy"] = [{"capacityProvider": "FARGATE_SPOT", "weight": 1}]
    if call.get("capacityProviderStrategy"):
        call.pop("launchType", None)
    # With a registered definition, Prefect builds none, so what only a definition can carry cannot be had.
    document = {"run_task": call, **({} if call.get("taskDefinition") else {"task_definition": definition})}
    fitted = apply(document, main)
    if fitted == document:
        return None
    filled[_CALL], filled[_DEFINITION] = fitted["run_task"], fitted.get("task_definition", definition)
    call = fitted["run_task"]
    if _at(call, ("overrides", "cpu")) != str(_at(filled, _MAIN_OVERRIDE)["cpu"]):
        raise RefusedError(
            "needs-definition", "Prefect gives the main container the whole task, and others need a part"
        )
    strategy = [{"base": 0, **entry} for entry in call.get("capacityProviderStrategy", [])]
    on_fargate = _native.launches_on_fargate(json.dumps(call))
    return {
        "cpu": int(call["overrides"]["cpu"]),
        "memory": int(call["overrides"]["memory"]),
        # Beside a strategy the worker sends no launch type, but it still builds the definition for this one.
        "launch_type": call.get("launchType", "FARGATE" if on_fargate else "EC2"),
        "capacity_provider_strategy": strategy,
    }


def _fit_job(apply: Callable[[Json, str], Json], filled: Json) -> Json | None:
    main = _at(filled, _MAIN_CONTAINER)
    main.pop("env", None)
    job, *needed = apply({"kind": "List", "items": [filled["job_manifest"]]}, main["name"])["items"]
    if needed:
        raise RefusedError("needs-launcher", "a Prefect worker cannot create the claim template of a `dra` pool")
    if job == filled["job_manifest"]:
        return None
    filled["job_manifest"] = job
    resources = _at(filled, _RESOURCES)
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    if (
        unknown := limits.keys()
        - main.get("resources", {}).get("limits", {}).keys()
        - {"cpu", "memory", *_LIMITS.values()}
    ):
        raise RefusedError(
            "needs-launcher",
            f"the template has no variable for the resource `{min(unknown)}`",
            "add it to the template's limits",
        )
    sizes = {
        f"{name}_{part}": amounts.get(name)
        for name in ("cpu", "memory")
        for part, amounts in (("request", requests), ("limit", limits))
    }
    return {name: None if amount is None else str(amount) for name, amount in sizes.items()}

"""Workers as ECS tasks, each group on its own pool."""

import asyncio
import copy
import time
from collections.abc import Mapping, Sequence
from typing import Any

from distributed.deploy.spec import ProcessInterface

from .. import _task_definitions
from .._errors import InputError, TagfitError
from .._resolver import Json, Resolver, SitePath
from ._cluster import GroupedCluster, worker_flags

_POLL_SECONDS = 5


def _override(call: Json, container: str) -> Json:
    """The container's entry in RunTask arguments. It is added if there is none."""
    overrides: list[Json] = call.setdefault("overrides", {}).setdefault("containerOverrides", [])
    if not any(each["name"] == container for each in overrides):
        overrides.append({"name": container})
    return next(each for each in overrides if each["name"] == container)


def _memory_limit(task: Json, container: str) -> str:
    """The container's hard limit, or else the task's, as Dask writes it. `0` is no limit."""
    call, definition = task["run_task"], task["task_definition"]
    defined = next(each for each in definition["containerDefinitions"] if each["name"] == container)
    for holder in (_override(call, container), defined, call["overrides"], definition):
        if memory := holder.get("memory"):
            # ECS takes MiB, or a number with `GB`, by which it means GiB.
            text = str(memory).upper().replace(" ", "")
            return text.replace("GB", "GiB") if text.endswith("GB") else f"{text}MiB"
    return "0"


class _Task(ProcessInterface):
    def __init__(self, scheduler: str, name: str, ecs: Any, call: Json, command: Sequence[str], container: str) -> None:
        super().__init__()
        self._ecs, self._call, self._asked = ecs, copy.deepcopy(call), time.monotonic()
        self._task: Json | None = None
        main = _override(self._call, container)
        main["command"] = [*command, scheduler, "--name", name, *main.pop("command")]

    async def start(self) -> None:
        answer = await asyncio.to_thread(self._ecs.run_task, **self._call)
        if not answer["tasks"]:
            raise TagfitError("not-started", f"ECS did not start the worker: {answer['failures']}")
        self._task = answer["tasks"][0]
        await super().start()

    async def has_stopped(self) -> bool:
        if self._task is None or time.monotonic() < self._asked + _POLL_SECONDS:
            return self._task is None
        self._asked = time.monotonic()
        found = await asyncio.to_thread(
            self._ecs.describe_tasks, cluster=self._task["clusterArn"], tasks=[self._task["taskArn"]]
        )
        return any(task["desiredStatus"] == "STOPPED" for task in found["tasks"])

    async def close(self) -> None:
        if self._task:
            await asyncio.to_thread(self._ecs.stop_task, cluster=self._task["clusterArn"], task=self._task["taskArn"])
            self._task = None
        await super().close()


class EcsCluster(GroupedCluster):
    """The scheduler runs in this process, and each worker is an ECS task that connects to it."""

    def __init__(
        self,
        request: Mapping[str, Any],
        site: SitePath = None,
        *,
        run_task: Mapping[str, Any],
        host: str,
        container: str | None = None,
        command: Sequence[str] = ("dask", "worker"),
        start_timeout: float = 900,
        ecs_client: Any = None,
        scheduler_options: Json | None = None,
        **options: Any,
    ) -> None:
        """`run_task` is what all workers share: at least `cluster` and `taskDefinition`.

        `host` is this machine's address as the tasks reach it, and the scheduler listens there. `container` is by
        default the definition's first. A worker that has not joined after `start_timeout` seconds is replaced.
        """
        import boto3

        if "taskDefinition" not in run_task:
            raise InputError("bad-call", "`run_task` has no `taskDefinition`")
        ecs, resolver = ecs_client or boto3.client("ecs"), Resolver(site)
        definition = _task_definitions.describe(ecs, run_task["taskDefinition"])
        shared = {"run_task": run_task, "task_definition": definition}
        main = container or definition["containerDefinitions"][0]["name"]
        workers = resolver.workers(request, target="ecs", container=main, record=False)
        specs = {}
        for group in workers["groups"]:
            task = resolver.apply(request, shared, step=group["steps"], container=main)
            # No worker outlives a lost scheduler.
            flags = {**worker_flags(group), "--memory-limit": _memory_limit(task, main), "--death-timeout": "120"}
            call = _task_definitions.call_for(ecs, task, definition)
            _override(call, main)["command"] = [part for flag in flags.items() for part in flag]
            specs[group["name"]] = {
                "cls": _Task,
                "options": {"ecs": ecs, "call": call, "command": command, "container": main},
            }
        scheduler = {"host": host, "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
        super().__init__(workers, specs, {**scheduler, **(scheduler_options or {})}, start_timeout, **options)

    async def _has_ended(self, worker: Any) -> bool:
        return await super()._has_ended(worker) or bool(await worker.has_stopped())

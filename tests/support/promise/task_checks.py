"""Judges what `apply` did to an ECS task. Each check yields its faults."""

from collections.abc import Iterator

from support.promise.asks import SIDE_CONTAINER
from support.promise.changes import Change, changes
from support.promise.outcomes import Outcome, excesses, shortfalls
from support.promise.sizes import UNLIMITED, Size, quantity, show
from support.promise.task_model import UNITS, Task, launch_kind

MAIN = "run"


def _pool(outcome: Outcome) -> dict | None:
    return next((pool for pool in outcome.site.get("pool", []) if pool["name"] == outcome.pool), None)


def kind_after(outcome: Outcome) -> str:
    """A definition alone does not say where it launches, so there the pool does."""
    task, pool = Task(outcome.after), _pool(outcome)
    if pool and not task.run:
        return launch_kind(pool["ecs"].get("launch_type"), pool["ecs"].get("capacity_provider"))
    return task.kind


def size_faults(outcome: Outcome) -> Iterator[str]:
    ask, before, after = outcome.ask, Task(outcome.before), Task(outcome.after)
    for dimension in UNITS:
        yield from _main_size_faults(outcome, dimension)
        for name in before.containers.keys() - {MAIN}:
            least = before.own_size(name, dimension)
            if name == SIDE_CONTAINER and ask.side and ask.side.states(dimension):
                least = Size(0, ask.side.limits[dimension])
            yield from shortfalls(f"the {dimension} of {name}", after.own_size(name, dimension), least)

    if kind_after(outcome) == "FARGATE" and (after.definition or ask.states("disk")):
        own = before.fargate_disk() if before.kind == "FARGATE" else 0
        least = ask.least("disk", Size(own), outcome.site).request
        if after.fargate_disk() < least:
            yield f"the disk is too small: {show(after.fargate_disk())}, under {show(least)}"

    for name in before.containers.keys() | {MAIN}:
        wanted = before.gpus(name)
        if name == MAIN and ask.gpus is not None:
            wanted = ask.gpus_beside(wanted)
        elif name == MAIN and ask.pool:
            wanted = 0
        if after.gpus(name) != wanted:
            yield f"{name} has the wrong count of GPUs: {after.gpus(name)}, for {wanted}"


def _main_size_faults(outcome: Outcome, dimension: str) -> Iterator[str]:
    before, after = Task(outcome.before), Task(outcome.after)
    on_fargate = kind_after(outcome) == "FARGATE"
    # ECS has no request at the task level. Where a size is or must be written there, a stated request is a limit too.
    at_task_level = on_fargate or not before.definition or before.task_level(dimension) is not None
    own = before.size(MAIN, dimension)
    least = outcome.ask.least(dimension, own, outcome.site, request_is_limit=at_task_level)
    must_guess = (on_fargate or not before.definition) and before.task_level(dimension) is None
    # A known limit: where arguments alone give the container a soft `cpu`, the task's cpu can be set with no `assumed`.
    may_be_silent = dimension == "cpu" and not before.definition and own.request > 0
    if must_guess and least.limit == UNLIMITED and (outcome.warns("assumed") or may_be_silent):
        least = Size(least.request, least.request)
    yield from shortfalls(f"the {dimension} of {MAIN}", after.size(MAIN, dimension), least)
    if not at_task_level and after.task_level(dimension):
        yield f"the task gains a hard limit of {dimension}: {show(after.task_level(dimension))}"


def unexplained_changes(outcome: Outcome) -> Iterator[str]:
    for change in changes(outcome.before, outcome.after):
        if outcome.is_untouched or not _is_explained(outcome, change):
            yield f"nothing accounts for a change to {change}"


def _is_explained(outcome: Outcome, change: Change) -> bool:
    path = tuple(part for part in change.path if part not in ("run_task", "task_definition", "overrides"))
    if path[0] in ("containerDefinitions", "containerOverrides"):
        return _is_explained_in_container(outcome, change, path[1], path[2:])
    match path:
        case ("cpu" | "memory" as dimension,) if _is_known_to_fargate(outcome, dimension):
            return outcome.has_reason(dimension, f"{dimension}-limit")
        case ("cpu" | "memory" as dimension,):
            grows_for_side = dimension == "memory" and outcome.ask.side is not None
            return grows_for_side or _is_resized(outcome, dimension)
        case ("ephemeralStorage", _) if change.after is not None:
            return outcome.has_reason("disk")
        case ("runtimePlatform", "cpuArchitecture"):
            return outcome.ask.arch is not None and outcome.has_reason("arch")
        case ("launchType",) if change.after == "FARGATE" and Task(outcome.before).provider == "FARGATE_SPOT":
            return outcome.has_reason("pool") or (outcome.ask.spot is False and outcome.has_reason("spot"))
        case ("launchType" | "capacityProviderStrategy" | "requiresCompatibilities", *_) if change.after is not None:
            return outcome.has_reason("pool")
        case ("placementConstraints", _) if change.after is not None:
            return outcome.has_reason("pool", "accelerator", "gpu-memory", "arch")
        case ("placementConstraints", _):
            return outcome.warns("removed", naming=change.before["type"])
        case ("networkConfiguration", _, "assignPublicIp"):
            return outcome.warns("removed", naming="assignPublicIp")
    return change.after is None and outcome.warns("removed", naming=path[0])


def _is_explained_in_container(outcome: Outcome, change: Change, name: str, path: tuple[str, ...]) -> bool:
    if change.after in (None, []):
        return outcome.warns("removed", naming="GPU" if path == ("resourceRequirements",) else path[-1])
    if name != MAIN:
        return name == SIDE_CONTAINER and outcome.ask.side is not None and path[0].startswith("memory")
    match path:
        case ("cpu",):
            return _is_resized(outcome, "cpu")
        case ("memory" | "memoryReservation",):
            return _is_resized(outcome, "memory")
        case ("resourceRequirements",):
            return outcome.ask.gpus is not None and outcome.has_reason("gpu")
        case ("linuxParameters", "sharedMemorySize"):
            return outcome.has_reason("shm")
        case ("environment", "TAGFIT_SIZED_FROM", _):
            return any(_is_resized(outcome, dimension) for dimension in UNITS)
    return False


def _is_known_to_fargate(outcome: Outcome, dimension: str) -> bool:
    """Fargate demands a task size in the definition. The overrides' own, or the sum of limits, assumes nothing."""
    before, after = Task(outcome.before), Task(outcome.after)
    if kind_after(outcome) != "FARGATE" or not before.definition:
        return False
    all_limited = all(before.own_size(name, dimension).limit != UNLIMITED for name in before.containers)
    return (all_limited or before.task_level(dimension) is not None) and (
        after.task_level(dimension) == before.ceiling(dimension)
    )


def _is_resized(outcome: Outcome, dimension: str) -> bool:
    if outcome.ask.may_resize(dimension, outcome.site) and outcome.has_reason(dimension, f"{dimension}-limit"):
        return True
    return kind_after(outcome) == "FARGATE" and outcome.warns("rounded", "assumed")


def totals(document: dict) -> dict:
    """What `[limits]` are held against."""
    task = Task(document)
    return {dimension: task.ceiling(dimension) for dimension in UNITS} | {"gpu": task.all_gpus()}


def fit_faults(outcome: Outcome) -> Iterator[str]:
    if outcome.is_left_alone:
        return
    task, pool = Task(outcome.after), _pool(outcome)
    for rejection in task.rejections(kind_after(outcome)):
        yield f"ECS rejects {rejection}"
    yield from excesses(outcome.site, totals(outcome.after))
    if pool:
        yield from _pool_faults(outcome, task, pool)
    elif "pool" in outcome.site:
        yield "no pool is chosen"


def _pool_faults(outcome: Outcome, task: Task, pool: dict) -> Iterator[str]:
    ask, launch = outcome.ask, (pool["ecs"].get("launch_type"), pool["ecs"].get("capacity_provider"))
    if task.run and (task.run.get("launchType"), task.provider) != launch:
        yield f"it does not launch in its pool: {pool['name']}"
    if ask.spot is False and task.provider == "FARGATE_SPOT":
        yield "it launches on spot"
    if (ask.models and pool.get("accelerator") not in ask.models) or ask.pool not in (None, pool["name"]):
        yield f"the tags ask for another pool: {pool['name']}"
    if kind_after(outcome) == "FARGATE":
        return
    for dimension in UNITS:
        if task.reserved(dimension) > quantity(pool[dimension]):
            yield f"its pool has too little {dimension}: {pool['name']}, for {show(task.reserved(dimension))}"
    if task.all_gpus() > pool.get("gpus", 0):
        yield f"its pool has too few GPUs: {pool['name']}, for {task.all_gpus()}"
    if (task.platform.get("cpuArchitecture") == "ARM64") != (pool.get("arch") == "arm64") and task.definition:
        yield f"its pool has another architecture: {pool['name']}"

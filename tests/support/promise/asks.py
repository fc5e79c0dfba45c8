"""Generates requests, and says what each one asks of a container."""

from dataclasses import dataclass, field
from fractions import Fraction
from random import Random

from support.promise.sizes import DIMENSIONS, GIB, MIB, RESOURCE_NAMES, UNLIMITED, Size, quantity

# Many lie just under the size of a pool, where a sidecar that is not counted makes the difference.
AMOUNTS = {
    "cpu": ["250m", "0.5", "1", "1", "2", "2", "3", "3.75", "4", "7.5", "8", "15", "16", "24"],
    "memory": ["512Mi", "1Gi", "1536Mi", "2Gi", "4Gi", "6Gi", "8Gi", "13Gi", "14Gi", "29Gi", "30Gi", "59Gi", "100Gi"],
    "disk": ["5Gi", "30Gi", "48Gi", "150Gi"],
}
# Tags that choose a card, and which of the pools' models they accept. None are listed where any will do.
CARDS = [
    ({}, ()),
    ({}, ()),
    ({"hw/accelerator": "t4"}, ("t4",)),
    ({"hw/accelerator": "a100"}, ("a100",)),
    ({"hw/accelerator": "t4_or_a100"}, ("t4", "a100")),
    ({"hw/gpu-memory": "24GB"}, ("a100", "mi300x")),
]
ZONE = "topology.kubernetes.io/zone"
SIDE_CONTAINER = "log-router"


@dataclass
class Tagged:
    """A step, a run or a side container: its tags, and the requests and limits that they state."""

    tags: dict = field(default_factory=dict)
    requests: dict[str, Fraction] = field(default_factory=dict)
    limits: dict[str, Fraction] = field(default_factory=dict)

    def states(self, dimension: str) -> bool:
        return dimension in self.requests or dimension in self.limits

    def request_beside(self, dimension: str, own: Size) -> Fraction | None:
        """`ecs/cpu` and `ecs/memory` set a hard size, so a document that has that very size already meets them."""
        amount = self.requests.get(dimension)
        if f"ecs/{dimension}" in self.tags and amount == own.limit:
            return own.request
        return amount

    def config(self, part: str) -> dict:
        return self.tags.setdefault("dagster-k8s/config", {}).setdefault(part, {})


@dataclass
class Ask:
    run: Tagged
    steps: list[Tagged]
    parallel: bool
    attempt: int = 1
    side: Tagged | None = None
    gpus: int | None = None
    models: tuple[str, ...] = ()
    spot: bool | None = None
    arch: str | None = None
    pool: str | None = None
    zone: str | None = None
    pinned: bool = False

    def request(self) -> dict:
        steps = []
        for index, step in enumerate(self.steps):
            steps.append({"name": f"step{index}", "tags": step.tags})
            if index and not self.parallel:
                steps[-1]["after"] = [f"step{index - 1}"]
        request = {"run": {"tags": self.run.tags}, "steps": steps}
        if self.attempt > 1:
            request["run"] |= {"attempt": self.attempt, "previous_failure": "out-of-memory"}
        if self.side:
            request["containers"] = {SIDE_CONTAINER: self.side.tags}
        return request

    def has_tags(self) -> bool:
        """`hw/merge` asks for nothing by itself."""
        return any(each.tags.keys() - {"hw/merge"} for each in [self.run, *self.steps]) or self.side is not None

    def states(self, dimension: str) -> bool:
        return any(each.states(dimension) for each in [self.run, *self.steps])

    def gpus_beside(self, own: int) -> int:
        """The count for tags that state one. A step that states none keeps the document's."""
        if all("hw/gpu" in step.tags for step in self.steps):
            return self.gpus
        return max(self.gpus, own)

    def may_resize(self, dimension: str, site: dict) -> bool:
        grows = dimension == "memory" and self.attempt > 1 and "default_policy" in site
        return grows or self.states(dimension) or dimension in site.get("defaults", {})

    def least(self, dimension: str, own: Size, site: dict, request_is_limit: bool = False) -> Size:
        """The lowest request and the tightest limit that anyone asked for, where the document gives `own`."""
        default = site.get("defaults", {}).get(dimension)
        unstated = own
        if default and own == Size():
            capped = dimension != "cpu" or request_is_limit
            unstated = Size(quantity(default), quantity(default) if capped else UNLIMITED)

        run_request = self.run.request_beside(dimension, own)
        requests = [run_request or 0]
        limits = [self.run.limits.get(dimension, 0)]
        for step in self.steps:
            request = step.request_beside(dimension, own) if dimension in step.requests else run_request
            limit = step.limits.get(dimension, self.run.limits.get(dimension))
            if request is None and not own.request:
                # Kubernetes takes a lone limit for the request too.
                request = limit
            if limit is None and request is None:
                limit = unstated.limit
            elif limit is None:
                limit = request if request_is_limit else own.limit
            requests.append(min(unstated.request, limit) if request is None else request)
            limits.append(limit)

        if self.parallel and dimension != "disk":
            together = sum(step.request_beside(dimension, own) or 0 for step in self.steps)
            requests.append(min(own.request, together))
            # In an ECS task, they are owed the container's share of the task's size, and not what it could borrow.
            limits.append(min(own.request if request_is_limit else own.limit, together))
        return Size(max(requests), max(limits + requests))


def generate(random: Random, target: str, pools: list[str], has_side_container: bool) -> Ask:
    steps = [Tagged() for _ in range(random.choice([1, 1, 2, 2, 3]))]
    ask = Ask(Tagged(), steps, parallel=random.random() < 0.4)
    if random.random() < 0.04:
        return ask
    for step in steps:
        if random.random() < 0.75:
            _state_sizes(random, step, target)
    if random.random() < 0.1:
        _state_sizes(random, ask.run, target)
    if random.random() < 0.05:
        ask.run.tags["hw/merge"] = "peak"
    if random.random() < 0.15:
        ask.attempt = random.choice([2, 3])
    if has_side_container and random.random() < 0.15:
        ask.side = Tagged({"hw/memory": "384Mi"}, {"memory": 384 * MIB}, {"memory": 384 * MIB})
    if random.random() < 0.04:
        steps[0].tags["hw/shm"] = "256Mi"
    _state_devices(random, ask)
    _state_placement(random, ask, pools)
    if target == "kubernetes":
        _write_selectors(random, ask)
    return ask


def _state_sizes(random: Random, tagged: Tagged, target: str):
    by_launcher = _state_as_kubernetes if target == "kubernetes" else _state_as_ecs
    state = random.choice([_state_as_hw, _state_as_hw, by_launcher])
    for dimension, chance in zip(DIMENSIONS, (0.5, 0.6, 0.12), strict=True):
        if random.random() < chance:
            state(random, tagged, dimension, random.choice(AMOUNTS[dimension]))


def _state_as_hw(random: Random, tagged: Tagged, dimension: str, text: str):
    amount = quantity(text)
    tagged.tags[f"hw/{dimension}"] = text
    tagged.requests[dimension] = amount
    if dimension != "cpu":
        tagged.limits[dimension] = amount
    if dimension != "disk" and random.random() < 0.1:
        tagged.limits[dimension] = 2 * amount
        tagged.tags[f"hw/{dimension}-limit"] = f"{2000 * amount}m" if dimension == "cpu" else f"{2 * amount // MIB}Mi"


def _state_as_kubernetes(random: Random, tagged: Tagged, dimension: str, text: str):
    resources = tagged.config("container_config").setdefault("resources", {})
    for part in random.choice([["requests"], ["requests"], ["limits"], ["requests", "limits"]]):
        resources.setdefault(part, {})[RESOURCE_NAMES[dimension]] = text
        stated = tagged.requests if part == "requests" else tagged.limits
        stated[dimension] = quantity(text)


def _state_as_ecs(_: Random, tagged: Tagged, dimension: str, text: str):
    amount = quantity(text)
    key, unit = {"cpu": ("cpu", Fraction(1, 1024)), "memory": ("memory", MIB), "disk": ("ephemeral_storage", GIB)}[
        dimension
    ]
    tagged.tags[f"ecs/{key}"] = str(amount // unit)
    tagged.requests[dimension] = amount
    if dimension != "cpu":
        tagged.limits[dimension] = amount


def _state_devices(random: Random, ask: Ask):
    roll = random.random()
    if roll < 0.04:
        ask.gpus = 0
        for step in ask.steps:
            step.tags["hw/gpu"] = "0"
    elif roll < 0.25:
        ask.gpus = random.choice([1, 1, 1, 2])
        tags, ask.models = random.choice(CARDS)
        random.choice(ask.steps).tags.update({"hw/gpu": str(ask.gpus)} | tags)


def _state_placement(random: Random, ask: Ask, pools: list[str]):
    if random.random() < 0.2:
        ask.spot = random.random() < 0.5
        for step in ask.steps:
            step.tags["hw/spot"] = str(ask.spot).lower()
    if random.random() < 0.06:
        ask.arch = "amd64" if ask.gpus else random.choice(["amd64", "arm64"])
        ask.run.tags["hw/arch"] = ask.arch
    elif pools and not ask.gpus and random.random() < 0.05:
        ask.pool = ask.run.tags["hw/pool"] = random.choice(pools)


def _write_selectors(random: Random, ask: Ask):
    roll = random.random()
    if roll < 0.08:
        ask.zone = random.choice(["zone-a", "zone-b"])
        ask.run.config("pod_spec_config")["node_selector"] = {ZONE: ask.zone}
    elif roll < 0.11 and not ask.pool:
        ask.pinned = True
        ask.run.config("pod_spec_config")["node_selector"] = {"example.com/disk": "ssd"}
    elif roll < 0.17:
        ask.run.config("pod_spec_config")["tolerations"] = [{"key": "batch", "operator": "Exists"}]

"""What Kubernetes makes of a pod spec.

The sums are those of `PodRequests` in k8s.io/component-helpers, `resource/helpers.go`, after the API server's defaults.
"""

from collections import Counter
from collections.abc import Callable, Iterator

from support.promise.sizes import RESOURCE_NAMES, UNLIMITED, Size, quantity

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
POD_LEVEL = ("cpu", "memory")


def pod_spec(document: dict) -> dict:
    while "containers" not in document:
        document = next(document[key] for key in ("spec", "jobTemplate", "template") if key in document)
    return document


def containers(spec: dict) -> dict[str, dict]:
    return {each["name"]: each for each in spec["containers"] + spec.get("initContainers", [])}


def written(owner: dict, part: str) -> dict:
    """The `requests` or `limits` of a container, or of a pod spec."""
    return {name: quantity(text) for name, text in owner.get("resources", {}).get(part, {}).items()}


def requests(container: dict) -> dict:
    """A request that is absent defaults to the limit."""
    return written(container, "limits") | written(container, "requests")


def ceilings(container: dict) -> dict:
    return written(container, "requests") | written(container, "limits")


def size(container: dict, dimension: str) -> Size:
    name = RESOURCE_NAMES[dimension]
    return Size(requests(container).get(name, 0), written(container, "limits").get(name, UNLIMITED))


def is_accelerator(resource: str) -> bool:
    return resource in ("nvidia.com/gpu", "amd.com/gpu") or resource.startswith("nvidia.com/mig-")


def aggregate(spec: dict, amounts: Callable[[dict], dict]) -> Counter:
    """The most that the containers hold at one time. On counters, `+` adds and `|` takes the larger."""
    sidecars, starting = Counter(), Counter()
    for container in spec.get("initContainers", []):
        with_earlier_sidecars = sidecars + Counter(amounts(container))
        starting |= with_earlier_sidecars
        if container.get("restartPolicy") == "Always":
            sidecars = with_earlier_sidecars
    running = sum((Counter(amounts(container)) for container in spec["containers"]), sidecars)
    return running | starting


def pod_requests(spec: dict) -> Counter:
    """What the scheduler must find on a node."""
    total = aggregate(spec, requests)
    for name, limit in written(spec, "limits").items():
        # A pod-level request defaults to the containers' sum, and only then to the pod-level limit.
        total[name] = total[name] or limit
    for name, request in written(spec, "requests").items():
        total[name] = request
    return total + _overhead(spec)


def pod_ceilings(spec: dict) -> Counter:
    """What `[limits]` count: each limit, or the request where there is none."""
    total = aggregate(spec, ceilings) | Counter(written(spec, "requests"))
    for name, limit in written(spec, "limits").items():
        total[name] = limit
    return total + _overhead(spec)


def _overhead(spec: dict) -> Counter:
    return Counter({name: quantity(text) for name, text in spec.get("overhead", {}).items()})


def validation_errors(spec: dict) -> Iterator[str]:
    """The API server's rules on sizes."""
    for owner in [spec, *containers(spec).values()]:
        for name, limit in written(owner, "limits").items():
            request = requests(owner)[name]
            if request > limit or ("/" in name and request != limit):
                yield f"the request and the limit of {name} disagree in {owner.get('name', 'the pod')}"
    needed = aggregate(spec, requests)
    for name, amount in requests(spec).items():
        if needed[name] > amount:
            yield f"the containers request more {name} than the pod level has"
    for name, limit in written(spec, "limits").items():
        if any(written(each, "limits").get(name, 0) > limit for each in spec["containers"]):
            yield f"a container's limit of {name} is above the pod's"


def meets(labels: dict, requirement: dict) -> bool:
    value, values = labels.get(requirement["key"]), requirement.get("values", [])
    match requirement["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt":
            return value is not None and int(value) > int(values[0])
        case "Lt":
            return value is not None and int(value) < int(values[0])
    raise ValueError(requirement)


def selects(spec: dict, node: dict) -> bool:
    labels = node["metadata"]["labels"]
    if not spec.get("nodeSelector", {}).items() <= labels.items():
        return False
    terms = _terms(spec)
    # An empty term matches no node.
    return not terms or any(term and all(meets(labels, each) for each in term) for term in terms)


def allows(spec: dict, key: str, value: str) -> bool:
    """Whether the pod's selectors on this one label accept the value."""
    if spec.get("nodeSelector", {}).get(key, value) != value:
        return False
    return any(all(meets({key: value}, each) for each in term if each["key"] == key) for term in _terms(spec) or [[]])


def _terms(spec: dict) -> list[list[dict]]:
    required = spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {})
    return [term.get("matchExpressions", []) for term in required.get("nodeSelectorTerms", [])]


def tolerates(spec: dict, node: dict) -> bool:
    def covers(toleration: dict, taint: dict) -> bool:
        if any(toleration.get(part, taint[part]) != taint[part] for part in ("key", "effect")):
            return False
        return toleration.get("operator") == "Exists" or toleration.get("value", "") == taint["value"]

    return all(any(covers(each, taint) for each in spec.get("tolerations", [])) for taint in node["spec"]["taints"])


def holds(node: dict, needed: Counter) -> bool:
    return all(amount <= quantity(node["status"]["allocatable"].get(name, 0)) for name, amount in needed.items())


def can_land(spec: dict, node: dict) -> bool:
    return selects(spec, node) and tolerates(spec, node) and holds(node, pod_requests(spec))

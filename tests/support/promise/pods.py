"""Generates pods and workloads as teams write them. Each can run, as it is, on a node of its platform."""

import math
import re
from collections.abc import Iterator
from random import Random

from support.cluster import IMAGE
from support.promise import asks, pod_model, pod_sites
from support.promise.asks import SIDE_CONTAINER, ZONE, Ask
from support.promise.pod_sites import Node
from support.promise.sizes import MIB, quantity
from support.stand_ins import Platform

RUNTIME_CLASS, OVERHEAD = "kata", {"cpu": "250m", "memory": "160Mi"}
SIZES = {
    "main": {
        "cpu": ["100m", "250m", "0.5", "1", "1000m", 2, "3", "6"],
        "memory": ["256Mi", "512M", "1Gi", "2048Mi", "4G", "8Gi", "12Gi", "24Gi"],
        "ephemeral-storage": ["1Gi", "10Gi", "40Gi"],
    },
    "side": {
        "cpu": ["10m", "100m", "500m", "1"],
        "memory": ["64Mi", "128Mi", "1Gi", "2Gi"],
        "ephemeral-storage": ["1Gi", "4Gi"],
    },
    "init": {
        "cpu": ["100m", "1", "4"],
        "memory": ["128Mi", "2Gi", "13Gi", "14Gi"],
        "ephemeral-storage": ["2Gi", "60Gi"],
    },
}
MODEL_LABELS = (
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "eks.amazonaws.com/instance-gpu-name",
    "karpenter.azure.com/sku-gpu-name",
    "k8s.amazonaws.com/accelerator",
    "nvidia.com/gpu.product",
)
CAPACITY_LABELS = (
    "karpenter.sh/capacity-type",
    "eks.amazonaws.com/capacityType",
    "cloud.google.com/gke-spot",
    "kubernetes.azure.com/scalesetpriority",
)


def cases(platform: Platform, site: dict, random: Random) -> Iterator[tuple[Ask, dict]]:
    nodes = pod_sites.nodes(platform)
    named_pools = ["mixed", "big"] if "pool" in site else []
    while True:
        home = random.choices(nodes, [_popularity(each) for each in nodes])[0]
        spec = _pod_spec(random, platform, home)
        if pod_model.can_land(spec, home.manifest) and not any(pod_model.validation_errors(spec)):
            has_side_container = any(each["name"] == SIDE_CONTAINER for each in spec["containers"])
            ask = asks.generate(random, "kubernetes", named_pools, has_side_container)
            yield ask, _wrapped(random, spec)


def _popularity(node: Node) -> int:
    if node.pool is None or node.pool.kind.model or node.spot or node.pool.kind.arch == "arm64":
        return 1
    return 6


def _pod_spec(random: Random, platform: Platform, home: Node) -> dict:
    main = _container(random, "main", "main")
    main["args"] = ["dagster", "api", "execute_run"]
    if random.random() < 0.4:
        main["env"] = [{"name": "DAGSTER_HOME", "value": "/opt/dagster"}]
    spec = {"containers": [main]}
    for name in (SIDE_CONTAINER, "sql-proxy"):
        if random.random() < 0.25:
            spec["containers"].insert(random.randint(0, 1), _container(random, name, "side"))
    starters = []
    if random.random() < 0.25:
        starters.append(_container(random, "mesh", "side") | {"restartPolicy": "Always"})
    if random.random() < 0.3:
        starters.append(_container(random, "migrate", "init"))
    if starters:
        spec["initContainers"] = random.sample(starters, len(starters))
    if random.random() < 0.12:
        _add_pod_level_resources(random, spec)
    if random.random() < 0.1:
        spec |= {"runtimeClassName": RUNTIME_CLASS, "overhead": dict(OVERHEAD)}
    if random.random() < 0.2:
        spec["volumes"] = [{"name": "scratch", "emptyDir": {}}]
        main["volumeMounts"] = [{"name": "scratch", "mountPath": "/scratch"}]
    _add_devices(random, spec, main, home)
    _add_selectors(random, spec, platform, home)
    _add_tolerations(random, spec, home)
    return spec


def _container(random: Random, name: str, role: str) -> dict:
    container = {"name": name, "image": IMAGE}
    if random.random() < 0.25:
        return container
    resources = container["resources"] = {}
    for resource, texts in SIZES[role].items():
        if random.random() < (0.15 if resource == "ephemeral-storage" else 0.85):
            low, high = sorted(random.choices(texts, k=2), key=quantity)
            shapes = [
                {"requests": low},
                {"limits": low},
                {"requests": low, "limits": low},
                {"requests": low, "limits": high},
            ]
            for part, text in random.choices(shapes, [3, 1, 2, 3])[0].items():
                resources.setdefault(part, {})[resource] = text
    return container


def _add_pod_level_resources(random: Random, spec: dict):
    resources = spec["resources"] = {}
    for part in random.choice([["requests"], ["limits"], ["requests", "limits"]]):
        needed = pod_model.aggregate(spec, pod_model.requests if part == "requests" else pod_model.ceilings)
        spare = 1 if part == "requests" else 2
        resources[part] = {
            "cpu": str(math.ceil(needed["cpu"]) + spare),
            "memory": f"{math.ceil(needed['memory'] / MIB) + 1024 * spare}Mi",
        }


def _add_devices(random: Random, spec: dict, main: dict, home: Node):
    def give(container: dict, resource: str, count: int):
        resources = container.setdefault("resources", {})
        for part in random.choice([["limits"], ["limits", "requests"]]):
            resources.setdefault(part, {})[resource] = random.choice([count, str(count)])

    for resource, count in home.manifest["status"]["allocatable"].items():
        if pod_model.is_accelerator(resource) or resource == pod_sites.INTEL_GPU:
            holder = main if random.random() < 0.6 else random.choice(list(pod_model.containers(spec).values()))
            give(holder, resource, min(int(count), random.choice([1, 1, 2, 4, 8])))
    if random.random() < 0.08:
        give(main, random.choice(list(pod_sites.NETWORK_CARDS)), 1)


def _add_selectors(random: Random, spec: dict, platform: Platform, home: Node):
    chances = {
        pod_sites.POOL_LABELS[platform.preset]: 0.25,
        ZONE: 0.15,
        "topology.kubernetes.io/region": 0.04,
        "kubernetes.io/os": 0.15,
        "kubernetes.io/arch": 1 if home.labels["kubernetes.io/arch"] == "arm64" else 0.1,
        "example.com/disk": 0.08,
    }
    chances |= dict.fromkeys(pod_sites.DRIVER_LABEL, 0.2) | dict.fromkeys(CAPACITY_LABELS, 0.08)
    if model_label := next((key for key in MODEL_LABELS if key in home.labels), None):
        chances[model_label] = 0.4

    requirements = []
    for key, chance in chances.items():
        if key not in home.labels or random.random() >= chance:
            continue
        if random.random() < 0.7:
            spec.setdefault("nodeSelector", {})[key] = home.labels[key]
        else:
            requirements.append({"key": key, "operator": "In", "values": [home.labels[key]]})
    if random.random() < 0.05:
        requirements.append({"key": "node-role.kubernetes.io/control-plane", "operator": "DoesNotExist"})

    affinity = {}
    if requirements:
        terms = [requirements]
        if random.random() < 0.2:
            terms = [[*requirements, {"key": ZONE, "operator": "In", "values": [f"zone-{each}"]}] for each in "ab"]
        affinity[pod_model.REQUIRED] = {"nodeSelectorTerms": [{"matchExpressions": term} for term in terms]}
    if random.random() < 0.08:
        preference = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["zone-b"]}]}
        affinity["preferredDuringSchedulingIgnoredDuringExecution"] = [{"weight": 10, "preference": preference}]
    if affinity:
        spec["affinity"] = {"nodeAffinity": affinity}
    if random.random() < 0.05:
        apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "database"}}}
        spec.setdefault("affinity", {})["podAntiAffinity"] = {pod_model.REQUIRED: [apart]}


def _add_tolerations(random: Random, spec: dict, home: Node):
    tolerations = []
    for taint in home.manifest["spec"]["taints"]:
        exists = {"key": taint["key"], "operator": "Exists"}
        tolerations.append(random.choice([exists, exists | {"effect": "NoSchedule"}, dict(taint)]))
    if random.random() < 0.1:
        tolerations.append({"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"})
    if tolerations:
        spec["tolerations"] = tolerations


def _wrapped(random: Random, spec: dict) -> dict:
    metadata = {"name": "work", "labels": {"app": "work"}}
    kind = random.choice(["Pod", "Job", "Job", "CronJob", "Deployment", None])
    if kind is None:
        return spec
    if kind == "Pod":
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}
    if kind == "Deployment":
        body = {"selector": {"matchLabels": {"app": "work"}}, "template": {"metadata": metadata, "spec": spec}}
        return {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": body}
    body = {"backoffLimit": 0, "template": {"metadata": metadata, "spec": spec | {"restartPolicy": "Never"}}}
    if kind == "CronJob":
        body = {"schedule": "0 3 * * *", "jobTemplate": {"spec": body}}
    return {"apiVersion": "batch/v1", "kind": kind, "metadata": metadata, "spec": body}


def in_snake_case(value):
    """As `to_dict()` of Kubernetes's Python client spells it. The keys of labels and of resources stay."""
    if isinstance(value, list):
        return [in_snake_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    # It lists unset fields too. These are the ones that tagfit may write.
    spelled = {}
    if "containers" in value:
        spelled = dict.fromkeys(["affinity", "init_containers", "node_selector", "resources", "tolerations", "volumes"])
    elif "image" in value:
        spelled = dict.fromkeys(["env", "resources", "volume_mounts"])
    for key, item in value.items():
        is_data = key in ("labels", "matchLabels", "nodeSelector", "requests", "limits", "overhead")
        spelled[re.sub("[A-Z]", r"_\g<0>", key).lower()] = item if is_data else in_snake_case(item)
    return spelled

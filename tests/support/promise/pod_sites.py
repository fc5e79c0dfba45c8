"""Kubernetes sites with pools of different sizes, and the nodes of those pools."""

from dataclasses import dataclass, replace

from support.cluster import node
from support.promise.asks import ZONE
from support.stand_ins import Platform, Pool

PLATFORMS = [Platform(preset) for preset in ("generic", "gke", "karpenter", "eks-auto", "aks", "flyte")]
PLATFORMS += [Platform("generic", "mixed")]
POOL_LABELS = {
    "generic": "eks.amazonaws.com/nodegroup",
    "gke": "cloud.google.com/gke-nodepool",
    "karpenter": "karpenter.sh/nodepool",
    "eks-auto": "karpenter.sh/nodepool",
    "aks": "kubernetes.azure.com/agentpool",
    "flyte": "eks.amazonaws.com/nodegroup",
}
# What a site file cannot state. Every node has these, so a pod that keeps them can land anywhere.
COMMON_LABELS = {"example.com/disk": "ssd", "topology.kubernetes.io/region": "region-1"}
NETWORK_CARDS = {"nvidia.com/hostdev": "8", "vpc.amazonaws.com/efa": "4"}
DRIVER_LABEL = {"nvidia.com/cuda.driver-version.major": "550"}
INTEL_GPU = "gpu.intel.com/i915"


@dataclass(frozen=True)
class SizedPool:
    kind: Pool
    cpu: str
    memory: str
    disk: str
    zone: str | None = None
    tainted: bool = False
    has_some_spot_nodes: bool = False

    @property
    def name(self) -> str:
        return self.kind.name


POOLS = [
    SizedPool(Pool("small"), "4", "14Gi", "50Gi", zone="zone-a"),
    SizedPool(Pool("spot", spot=True), "8", "30Gi", "100Gi"),
    SizedPool(Pool("arm", arch="arm64"), "32", "120Gi", "200Gi"),
    SizedPool(Pool("mixed"), "16", "60Gi", "160Gi", has_some_spot_nodes=True),
    SizedPool(Pool("big"), "62", "240Gi", "900Gi", tainted=True),
    SizedPool(Pool("slices", "a100", 7, "1g.5gb"), "30", "120Gi", "200Gi"),
    SizedPool(Pool("t4", "t4", 1), "8", "30Gi", "100Gi"),
    SizedPool(Pool("t4-large", "t4", 4), "46", "180Gi", "400Gi"),
    SizedPool(Pool("a100", "a100", 8), "90", "600Gi", "900Gi", tainted=True),
    SizedPool(Pool("amd", "mi300x", 8), "90", "600Gi", "900Gi"),
]


def pools(platform: Platform) -> list[SizedPool]:
    absent = set()
    if platform.mig_strategy != "mixed":
        absent.add("slices")
    if platform.preset not in ("generic", "aks"):
        absent.add("amd")
    return [pool for pool in POOLS if pool.name not in absent]


def sites(platform: Platform) -> list[dict]:
    bare = {"kubernetes": platform.site("no-pools")["kubernetes"]}
    pooled = bare | {"pool": [_pool_table(platform, pool) for pool in pools(platform)]}
    limits = {"limits": {"cpu": "24", "memory": "64Gi", "disk": "160Gi", "gpu": 4}}
    retries = {"default_policy": {"retry_memory_factor": 2.0}}
    defaults = {"defaults": {"cpu": "500m", "memory": "3Gi"}}
    return [pooled | retries, pooled | limits | retries, pooled | defaults, bare | limits]


def _pool_table(platform: Platform, pool: SizedPool) -> dict:
    labels = {POOL_LABELS[platform.preset]: pool.name}
    if pool.zone:
        labels[ZONE] = pool.zone
    table = {
        "name": pool.name,
        "cpu": pool.cpu,
        "memory": pool.memory,
        "disk": pool.disk,
        "arch": pool.kind.arch,
        "spot": pool.kind.spot,
        "accelerator": pool.kind.model,
        "gpus": pool.kind.devices,
        "partition": pool.kind.partition,
        "kubernetes": {"labels": labels, "taints": [f"dedicated={pool.name}:NoSchedule"] if pool.tainted else []},
    }
    return {key: value for key, value in table.items() if value}


@dataclass(frozen=True)
class Node:
    """`pool` is None for a node that the site file does not describe."""

    pool: SizedPool | None
    spot: bool
    manifest: dict

    @property
    def name(self) -> str:
        return self.manifest["metadata"]["name"]

    @property
    def labels(self) -> dict:
        return self.manifest["metadata"]["labels"]


def nodes(platform: Platform) -> list[Node]:
    found = []
    for pool in pools(platform):
        for zone in [pool.zone] if pool.zone else ["zone-a", "zone-b"]:
            found.append(_node(platform, pool, zone, pool.kind.spot))
            if pool.has_some_spot_nodes:
                found.append(_node(platform, pool, zone, spot=True))
    allocatable = {"cpu": "96", "memory": "900Gi", "ephemeral-storage": "900Gi", INTEL_GPU: "4"} | NETWORK_CARDS
    labels = COMMON_LABELS | {ZONE: "zone-a", "kubernetes.io/arch": "amd64"}
    return [*found, Node(None, False, node("intel", allocatable, labels))]


def _node(platform: Platform, pool: SizedPool, zone: str, spot: bool) -> Node:
    name = f"{pool.name}-{zone}-{'spot' if spot else 'steady'}"
    plain = platform.node(replace(pool.kind, name=name, spot=spot), "unlabelled")
    labels = plain["metadata"]["labels"] | COMMON_LABELS | {POOL_LABELS[platform.preset]: pool.name, ZONE: zone}
    if pool.kind.resource == "nvidia.com/gpu":
        labels |= DRIVER_LABEL
    taints = plain["spec"]["taints"]
    if pool.tainted:
        taints.append({"key": "dedicated", "value": pool.name, "effect": "NoSchedule"})
    size = {"cpu": pool.cpu, "memory": pool.memory, "ephemeral-storage": pool.disk}
    return Node(pool, spot, node(name, plain["status"]["allocatable"] | size | NETWORK_CARDS, labels, taints))

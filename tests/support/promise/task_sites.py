"""ECS sites, with a pool of every launch type."""


def _pool(name: str, ecs: dict, cpu: int, gibibytes: int, **keys) -> dict:
    return {"name": name, "ecs": ecs, "cpu": str(cpu), "memory": f"{gibibytes}Gi", **keys}


def _provider(name: str, cpu: int, gibibytes: int, *, managed: bool = False, **keys) -> dict:
    ecs = {"capacity_provider": name} | ({"managed_instances": True} if managed else {})
    return _pool(name, ecs, cpu, gibibytes, **keys)


FARGATE = {"name": "fargate", "ecs": {"launch_type": "FARGATE"}}
FARGATE_SPOT = {"name": "fargate-spot", "ecs": {"capacity_provider": "FARGATE_SPOT"}}
GROUPS = [
    _provider("small", 4, 14),
    _provider("medium", 16, 60),
    _provider("big", 62, 240),
    _provider("arm", 32, 120, arch="arm64"),
]
GPU_GROUPS = [
    _provider("t4", 8, 30, accelerator="t4", gpus=1),
    _provider("t4-large", 46, 180, accelerator="t4", gpus=4),
    _provider("a100", 90, 600, accelerator="a100", gpus=8),
]
MANAGED = [
    _provider("managed", 16, 60, managed=True),
    _provider("managed-t4", 46, 180, managed=True, accelerator="t4", gpus=4),
]
EC2 = _pool("ec2", {"launch_type": "EC2"}, 30, 120, instance_types=["m6i.8xlarge"])
EXTERNAL = _pool("on-premises", {"launch_type": "EXTERNAL"}, 16, 60)

_LIMITS = {"limits": {"cpu": "24", "memory": "64Gi", "gpu": 4}}
_RETRIES = {"default_policy": {"retry_memory_factor": 2.0}}
_DEFAULTS = {"defaults": {"cpu": "500m", "memory": "3Gi"}}
_TABLES = {
    "no-pools": {},
    "no-pools-with-limits": _LIMITS | _RETRIES,
    "fargate": {"pool": [FARGATE, FARGATE_SPOT, *GROUPS, *GPU_GROUPS]} | _RETRIES,
    "fargate-with-limits": {"pool": [FARGATE, FARGATE_SPOT, *GROUPS, *GPU_GROUPS]} | _LIMITS | _RETRIES,
    "fargate-with-defaults": {"pool": [FARGATE, *GROUPS, *GPU_GROUPS]} | _DEFAULTS,
    "providers": {"pool": [*GROUPS, *GPU_GROUPS]} | _RETRIES,
    "providers-with-defaults": {"pool": [*GROUPS, *GPU_GROUPS]} | _LIMITS | _DEFAULTS,
    "ec2": {"pool": [EC2, *GROUPS[2:], *GPU_GROUPS]},
    "managed": {"pool": [*MANAGED, *GROUPS, *GPU_GROUPS]} | _RETRIES,
    "external": {"pool": [EXTERNAL, *GROUPS, *GPU_GROUPS]} | _LIMITS,
}
SITES = {name: {"target": "ecs"} | tables for name, tables in _TABLES.items()}

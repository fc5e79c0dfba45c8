"""Lists the fields in which two documents differ."""

import json
from typing import Any, NamedTuple

# A list under one of these keys is a set: its items come and go whole.
SETS = {
    "tolerations",
    "matchExpressions",
    "preferredDuringSchedulingIgnoredDuringExecution",
    "placementConstraints",
    "requiresCompatibilities",
}


class Change(NamedTuple):
    """None stands for a field that is absent."""

    path: tuple[str, ...]
    before: Any
    after: Any

    def __str__(self):
        return f"{'.'.join(self.path)}: {json.dumps(self.before)} -> {json.dumps(self.after)}"


def changes(before: dict, after: dict) -> list[Change]:
    old, new = dict(_leaves((), before)), dict(_leaves((), after))
    return [Change(path, old.get(path), new.get(path)) for path in old | new if old.get(path) != new.get(path)]


def _leaves(path: tuple[str, ...], value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves((*path, key), item)
    elif not isinstance(value, list):
        yield path, value
    elif path[-1] in SETS:
        for item in value:
            yield (*path, json.dumps(item, sort_keys=True)), item
    elif path[-1] == "nodeSelectorTerms":
        # Terms have no names and may be multiplied, so only their requirements are compared.
        for term in value:
            yield from _leaves(path, term)
    elif all(isinstance(item, dict) and "name" in item for item in value):
        for item in value:
            yield from _leaves((*path, item["name"]), {key: each for key, each in item.items() if key != "name"})
    else:
        yield path, value

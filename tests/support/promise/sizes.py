"""Exact sizes: cpu in cores, and memory and disk in bytes."""

import functools
import math
import re
from fractions import Fraction
from typing import NamedTuple

MIB, GIB = 2**20, 2**30
UNLIMITED = math.inf
DIMENSIONS = ("cpu", "memory", "disk")
RESOURCE_NAMES = {"cpu": "cpu", "memory": "memory", "disk": "ephemeral-storage"}

_SCALES = {"": 1, "m": Fraction(1, 1000), "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 2**10, "Mi": MIB, "Gi": GIB}
_SCALES["Ti"] = 2**40


class Size(NamedTuple):
    """What a container is sure to get, and the most that it may use."""

    request: Fraction | int = 0
    limit: Fraction | float = UNLIMITED

    @property
    def ceiling(self) -> Fraction:
        return self.request if self.limit == UNLIMITED else self.limit


@functools.cache
def quantity(text: str | float) -> Fraction:
    number, suffix = re.fullmatch(r"([\d.]+)([A-Za-z]*)", str(text)).groups()
    return Fraction(number) * _SCALES[suffix]


def show(amount: Fraction | float) -> str:
    if amount == UNLIMITED:
        return "none"
    return f"{float(amount / MIB):g}Mi" if amount >= MIB else f"{float(amount):g}"

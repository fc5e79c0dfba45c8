"""Python data to JSON text, and back to the caller's own objects."""

import copy
import datetime
import decimal
import json
import math
import numbers
from collections.abc import Mapping
from typing import Any

from ._errors import InputError


def dump(value: Mapping[str, Any], what: str) -> str:
    """`what` is `request` or `document`."""
    if not isinstance(value, Mapping):
        raise InputError(f"bad-{what}", f"the {what} is a {type(value).__name__}, not a dict")
    try:
        return json.dumps(value, default=_plain, allow_nan=False)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        cause = _first_fault(value, "", set()) or error
        raise InputError(f"bad-{what}", f"the {what} is not plain data: {cause}") from None


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    # numpy's numbers register with these classes.
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real | decimal.Decimal):
        number = float(value)
        return int(number) if number.is_integer() else number
    raise TypeError(f"it is a {type(value).__name__}")


def _first_fault(value: object, path: str, parents: set[int]) -> str | None:
    """Names the first value that JSON cannot hold, with its path."""
    if id(value) in parents or len(parents) > 200:
        return f"`{path}` holds itself, or is nested too deeply"
    if isinstance(value, Mapping):
        for key in value:
            if key is not None and not isinstance(key, str | int | float):
                return f"a key of `{path or '.'}` is a {type(key).__name__}"
        children = [(f"{path}.{key}".lstrip("."), child) for key, child in value.items()]
    elif isinstance(value, list | tuple):
        children = [(f"{path}[{position}]", child) for position, child in enumerate(value)]
    elif isinstance(value, numbers.Real | decimal.Decimal) and not isinstance(value, numbers.Integral):
        return None if _is_finite(value) else f"`{path}` is {value}"
    elif value is None or isinstance(value, str | numbers.Integral | datetime.date):
        return None
    else:
        return f"`{path}` is a {type(value).__name__}"
    for child_path, child in children:
        if fault := _first_fault(child, child_path, parents | {id(value)}):
            return fault
    return None


def _is_finite(number: numbers.Real | decimal.Decimal) -> bool:
    try:
        return math.isfinite(number)
    except (ValueError, OverflowError):
        return False


def restore(changed: Any, sent: Any, original: Any) -> Any:
    """`changed`, with the caller's own object wherever it still equals what was `sent` for `original`.

    So a datetime or a Decimal that tagfit did not touch comes back as it was, and not as text or a float.
    """
    if isinstance(changed, dict) and isinstance(sent, dict):
        # JSON turns every key into text, and keeps their order.
        own = dict(zip(sent, original.values(), strict=False))
        return {key: restore(value, sent[key], own[key]) if key in sent else value for key, value in changed.items()}
    if isinstance(changed, list) and isinstance(sent, list):
        return [_restore_item(item, position, sent, original) for position, item in enumerate(changed)]
    return copy.copy(original) if changed == sent and type(changed) is type(sent) else changed


def _restore_item(item: Any, position: int, sent: list[Any], original: Any) -> Any:
    # tagfit changes an item in its place, and removes or appends others. So an item that moved is unchanged.
    if item not in sent[position : position + 1] and item in sent:
        position = sent.index(item)
    return restore(item, sent[position], original[position]) if position < len(sent) else item

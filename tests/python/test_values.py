"""Documents as boto3, DynamoDB and numpy give them."""

import datetime
import numbers
from decimal import Decimal
from fractions import Fraction

import pytest
import tagfit

REQUEST = {"steps": [{"name": "a", "tags": {"hw/memory": "4Gi"}}]}
NOON = datetime.datetime(2026, 1, 2, 12, tzinfo=datetime.timezone(datetime.timedelta(hours=1)))


@numbers.Integral.register
class Int64:
    """Like numpy's, it is an `Integral` and no `int`."""

    def __init__(self, value):
        self.value = value

    def __int__(self):
        return self.value

    def __eq__(self, other):
        return isinstance(other, Int64) and self.value == other.value


class Float64(float):
    """Like numpy's, it is a subclass of `float`."""


def definition(**main):
    return {"family": "f", "containerDefinitions": [{"name": "run", "image": "i", "memory": 512, **main}]}


@pytest.mark.parametrize(
    "value",
    [NOON, NOON.date(), Decimal("30"), Decimal("0.10"), Int64(30), Float64(0.5), Fraction(1, 3)],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("asked", [REQUEST, {}], ids=["changed", "untouched"])
def test_a_value_that_is_not_changed_comes_back_as_it_was(value, asked):
    document = {**definition(stopTimeout=value), "registeredAt": value}
    applied = tagfit.Resolver().apply(asked, document)
    (main,) = applied["containerDefinitions"]
    assert main["memory"] == (4096 if asked else 512)
    for found in (applied["registeredAt"], main["stopTimeout"]):
        assert (type(found), found) == (type(value), value)


def test_so_does_one_in_a_list_whose_items_move():
    gpu, card = {"type": "GPU", "value": "1"}, {"type": "InferenceAccelerator", "value": "a", "since": NOON}
    applied = tagfit.Resolver().apply({"run": {"tags": {"hw/gpu": 0}}}, definition(resourceRequirements=[gpu, card]))
    assert applied["containerDefinitions"][0]["resourceRequirements"] == [card]


@pytest.mark.parametrize("number", [Decimal, Int64])
def test_such_numbers_are_read_as_sizes(number):
    resolver = tagfit.Resolver()
    assert resolver.resolve({"run": {"tags": {"hw/cpu": number(2)}}})["spec"]["cpu_millis"] == 2000
    applied = resolver.apply({"run": {"tags": {"hw/cpu": 2}}}, definition(memory=number(8192)))
    assert int(applied["containerDefinitions"][0]["memory"]) == 8192


@pytest.mark.parametrize(
    "value",
    [b"2", {2}, object(), float("inf"), Decimal("NaN"), Decimal("sNaN"), Decimal("1e999"), {(1, 2): 3}],
    ids=["bytes", "set", "object", "infinity", "nan", "signalling-nan", "too-large", "tuple-key"],
)
def test_a_value_that_cannot_be_read_is_refused_with_its_path(value):
    resolver = tagfit.Resolver()
    with pytest.raises(tagfit.InputError, match=r"`containerDefinitions\[0\]\.stopTimeout`"):
        resolver.apply(REQUEST, definition(stopTimeout=value))
    with pytest.raises(tagfit.InputError, match=r"`run\.tags\.hw/cpu`"):
        resolver.resolve({"run": {"tags": {"hw/cpu": value}}})

"""Runs a case through tagfit, and checks what holds on every platform."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import pytest
from tagfit import RefusedError, Resolver
from tagfit._resolver import Call

from support.promise.asks import Ask
from support.promise.changes import changes
from support.promise.sizes import Size, quantity, show


@dataclass
class Outcome:
    site: dict
    ask: Ask
    before: dict
    resolver: Resolver
    after: dict | None = None
    refusal: RefusedError | None = None
    decision: dict = field(default_factory=dict)
    warnings: list[dict] = field(default_factory=list)

    @property
    def pool(self) -> str | None:
        return self.decision.get("spec", {}).get("pool")

    @property
    def is_untouched(self) -> bool:
        """Nothing asks for anything. This goes by the case, whatever tagfit says of it."""
        return not self.ask.has_tags() and not any(self.ask.may_resize(each, self.site) for each in ("cpu", "memory"))

    @property
    def is_left_alone(self) -> bool:
        """Such a run is neither placed nor held to `[limits]`."""
        return not self.ask.has_tags() and self.after == self.before

    def has_reason(self, *fields: str) -> bool:
        reasons = self.decision.get("reasons", [])
        return any(each["field"] in fields and each["source"] != "built-in default" for each in reasons)

    def warns(self, *codes: str, naming: str = "") -> bool:
        return any(each["code"] in codes and naming in each["message"] for each in self.warnings)

    def __str__(self):
        parts = {"site": self.site, "request": self.ask.request(), "before": self.before, "after": self.after}
        parts |= {"reasons": self.decision.get("reasons"), "warnings": self.warnings}
        return "\n".join(f"  {name}: {json.dumps(part)}" for name, part in parts.items())


def apply(resolver: Resolver, site: dict, ask: Ask, document: dict) -> Outcome:
    outcome = Outcome(site, ask, document, resolver)
    try:
        # The public `apply` returns only the document. The adapters call this one, which has the reasons too.
        applied = resolver._apply(ask.request(), document, Call())
    except RefusedError as refusal:
        outcome.refusal = refusal
        return outcome
    except Exception as error:
        error.add_note(str(outcome))
        raise
    outcome.after, outcome.warnings = applied.document, applied.warnings
    if applied.decisions:
        (outcome.decision,) = applied.decisions
    return outcome


def assert_no_faults(outcomes: list[Outcome], check: Callable[[Outcome], Iterable[str]]):
    """A failure shows the shortest cases, which are the easiest to read."""
    failures = ["\n".join([*faults, str(each)]) for each in outcomes if (faults := list(check(each)))]
    if failures:
        shortest = sorted(failures, key=len)[:3]
        pytest.fail("\n\n".join([f"{len(failures)} of {len(outcomes)} cases fail", *shortest]), pytrace=False)


def second_apply_faults(outcome: Outcome) -> Iterator[str]:
    again = apply(outcome.resolver, outcome.site, outcome.ask, outcome.after)
    if again.refusal:
        yield f"a second apply is refused: {again.refusal.message}"
    elif again.after != outcome.after:
        yield f"a second apply changes: {[str(each) for each in changes(outcome.after, again.after)] or 'an order'}"


def refusal_faults(outcome: Outcome) -> Iterator[str]:
    if outcome.is_untouched:
        yield f"nothing asks for anything, and it is refused: {outcome.refusal.message}"
    elif outcome.ask.attempt > 1:
        first = apply(outcome.resolver, outcome.site, replace(outcome.ask, attempt=1), outcome.before)
        if not first.refusal:
            yield f"only the retry is refused: {outcome.refusal.message}"


def shortfalls(what: str, got: Size, least: Size) -> Iterator[str]:
    if got.request < least.request:
        yield f"{what} has too low a request: {show(got.request)}, under {show(least.request)}"
    if got.limit < least.limit:
        yield f"{what} has too tight a limit: {show(got.limit)}, under {show(least.limit)}"


def excesses(site: dict, totals: dict) -> Iterator[str]:
    for dimension, most in site.get("limits", {}).items():
        if totals[dimension] > quantity(most):
            yield f"its {dimension} is above [limits]: {show(totals[dimension])}, over {most}"

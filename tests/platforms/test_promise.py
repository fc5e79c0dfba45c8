"""`apply` never harms a job that runs today, on seeded pods and tasks. `support.promise` has the cases and the model.

To search further, set TAGFIT_SEED to any text.
"""

import functools
import json
import os
from collections import Counter
from dataclasses import replace
from itertools import islice
from random import Random
from types import ModuleType
from typing import NamedTuple

import pytest
from support.promise import pod_checks, pod_sites, pods, task_checks, task_sites, tasks
from support.promise.changes import changes
from support.promise.outcomes import Outcome, apply, assert_no_faults, excesses, refusal_faults, second_apply_faults
from support.promise.task_model import Task
from tagfit import Resolver

SEED = os.environ.get("TAGFIT_SEED", "")
PODS_PER_SITE, TASKS_PER_SITE = 55, 150


class Sample(NamedTuple):
    checks: ModuleType
    outcomes: list[Outcome]

    @property
    def decided(self) -> list[Outcome]:
        return [each for each in self.outcomes if not each.refusal]


@pytest.fixture(scope="module")
def pod_sample(tagfit) -> Sample:
    outcomes = []
    for platform in pod_sites.PLATFORMS:
        random = Random(f"{SEED} {platform}")
        for site in pod_sites.sites(platform):
            resolver, cases = Resolver(tagfit.site(**site)), pods.cases(platform, site, random)
            outcomes += [apply(resolver, site, *case) for case in islice(cases, PODS_PER_SITE)]
    return Sample(pod_checks, outcomes)


@pytest.fixture(scope="module")
def task_sample(tagfit) -> Sample:
    outcomes = []
    for name, site in task_sites.SITES.items():
        resolver, cases = Resolver(tagfit.site(**site)), tasks.cases(site, Random(f"{SEED} {name}"))
        outcomes += [apply(resolver, site, *case) for case in islice(cases, TASKS_PER_SITE)]
    return Sample(task_checks, outcomes)


@pytest.fixture(params=["pod", "task"])
def sample(request) -> Sample:
    return request.getfixturevalue(f"{request.param}_sample")


def test_no_size_is_lower_and_no_limit_tighter_than_was_asked(sample):
    assert_no_faults(sample.decided, sample.checks.size_faults)


def test_a_reason_or_a_warning_accounts_for_every_change(sample):
    assert_no_faults(sample.decided, sample.checks.unexplained_changes)


def test_the_whole_fits_its_pool_and_the_limits(sample):
    assert_no_faults(sample.decided, sample.checks.fit_faults)


def test_a_second_apply_changes_nothing(sample):
    assert_no_faults(sample.decided, second_apply_faults)


def test_no_run_is_refused_for_being_untagged_or_retried(sample):
    assert_no_faults([each for each in sample.outcomes if each.refusal], refusal_faults)


def test_what_is_refused_for_the_limits_is_above_them(sample, tagfit):
    @functools.cache
    def load(tables: str) -> Resolver:
        return Resolver(tagfit.site(**json.loads(tables)))

    def faults(outcome: Outcome):
        site = {key: table for key, table in outcome.site.items() if key != "limits"}
        free = apply(load(json.dumps(site)), site, replace(outcome.ask, attempt=1), outcome.before)
        if free.after and not any(excesses(outcome.site, sample.checks.totals(free.after))):
            yield f"it is refused, though with no [limits] it stays within them: {outcome.refusal.message}"

    assert_no_faults([each for each in sample.outcomes if each.refusal and each.refusal.code == "limit"], faults)


def test_a_pod_in_snake_case_gets_the_same_changes(pod_sample):
    def faults(outcome: Outcome):
        snake = apply(outcome.resolver, outcome.site, outcome.ask, pods.in_snake_case(outcome.before))
        yield from map(str, changes(pods.in_snake_case(outcome.after), snake.after or {}))

    assert_no_faults([each for each in pod_sample.decided if each.before.get("kind") == "Pod"], faults)


def test_most_cases_are_decided_and_changed(sample, record_property):
    record_property("cases", len(sample.outcomes))
    record_property("decided", len(sample.decided))
    refusals = Counter(each.refusal.code for each in sample.outcomes if each.refusal)
    assert len(sample.decided) >= 0.8 * len(sample.outcomes), refusals
    assert sum(each.after != each.before for each in sample.decided) >= 0.7 * len(sample.outcomes)


def test_every_pool_is_chosen(sample):
    pools = {pool["name"] for each in sample.outcomes for pool in each.site.get("pool", [])}
    assert {each.pool for each in sample.decided} >= pools


def test_every_form_of_task_reaches_every_kind_of_capacity(task_sample):
    reached = set()
    for outcome in task_sample.decided:
        task = Task(outcome.after)
        reached.add((bool(task.run), bool(task.definition), task_checks.kind_after(outcome)))
    forms = [(True, False), (False, True), (True, True)]
    assert reached == {(*form, kind) for form in forms for kind in tasks.COMPATIBILITIES}

"""The seeded pods of `support.promise`, after `apply`, before a real API server and scheduler."""

import time
from itertools import chain, islice
from random import Random

import pytest
from support.cluster import IMAGE, ApiError, pod
from support.promise import pod_checks, pod_model, pod_sites, pods
from support.promise.outcomes import Outcome, apply, assert_no_faults
from support.promise.pod_model import pod_spec
from support.promise.sizes import UNLIMITED, quantity
from support.stand_ins import Platform
from tagfit import Resolver

PODS_PER_PLATFORM = 78
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
GOVERNED = "/api/v1/namespaces/governed"
DEFAULT_LIMITS = {"cpu": "2", "memory": "4Gi"}
DEFAULT_REQUESTS = {"cpu": "100m", "memory": "128Mi"}
QUOTA = {"limits.cpu": "400", "limits.memory": "2Ti"}


@pytest.fixture(scope="module", autouse=True)
def _runtime_class(cluster):
    """The server takes a pod's `overhead` only from its runtime class."""
    body = {"metadata": {"name": pods.RUNTIME_CLASS}, "handler": "kata", "overhead": {"podFixed": pods.OVERHEAD}}
    cluster.create(RUNTIME_CLASSES, body)
    yield
    cluster.delete(RUNTIME_CLASSES)


@pytest.fixture(scope="module")
def placed(tagfit) -> dict[Platform, list[Outcome]]:
    """For each platform, pods that `apply` gave a pool."""
    found = {}
    for platform in pod_sites.PLATFORMS:
        sites = [site for site in pod_sites.sites(platform) if "pool" in site]
        found[platform] = []
        for index, site in enumerate(sites):
            resolver, wanted = Resolver(tagfit.site(**site)), PODS_PER_PLATFORM // len(sites)
            cases = islice(pods.cases(platform, site, Random(f"cluster {platform} {index}")), 2 * wanted)
            outcomes = (apply(resolver, site, *case) for case in cases)
            found[platform] += islice((each for each in outcomes if each.pool), wanted)
    assert sum(map(len, found.values())) >= 500
    return found


def landing_faults(cluster, outcome: Outcome, pool_of: dict[str, str]):
    spec = pod_spec(outcome.after)
    try:
        node, why = cluster.schedule(spec)
        if "Insufficient" in why:
            # The scheduler may not have seen yet that the pod before this one is gone.
            time.sleep(0.5)
            node, why = cluster.schedule(spec)
    except ApiError as error:
        yield f"the server rejects it: {error}"
        return
    if pool_of.get(node) != outcome.pool:
        yield f"it belongs in {outcome.pool}, and gets {node} {why}"
    modelled = [each.name for each in pod_checks.landing_nodes(outcome)]
    if node not in (modelled or [None]):
        yield f"the model is wrong: it allows {modelled}, and the scheduler picks {node}"


@pytest.mark.parametrize("platform", pod_sites.PLATFORMS, ids=str)
def test_each_pod_lands_on_its_pool(cluster, placed, platform, request, record_property):
    nodes = pod_sites.nodes(platform)
    request.addfinalizer(cluster.clear)
    cluster.add_nodes([each.manifest for each in nodes])
    pool_of = {each.name: each.pool.name for each in nodes if each.pool}
    record_property("pods", len(placed[platform]))
    assert_no_faults(placed[platform], lambda outcome: landing_faults(cluster, outcome, pool_of))


def rejection(cluster, spec: dict) -> str | None:
    try:
        cluster.call("POST", f"{GOVERNED}/pods?dryRun=All&fieldValidation=Strict", pod(spec))
    except ApiError as error:
        return str(error)
    return None


@pytest.fixture(scope="module")
def governed(cluster):
    """A namespace with a quota on limits, and a LimitRange that gives a limit to each container that has none."""
    cluster.create("/api/v1/namespaces", {"metadata": {"name": "governed"}})
    quota = cluster.create(f"{GOVERNED}/resourcequotas", {"metadata": {"name": "limits"}, "spec": {"hard": QUOTA}})
    # No quota controller runs, and the server enforces only what the status holds.
    quota["status"] = {"hard": QUOTA, "used": dict.fromkeys(QUOTA, "0")}
    cluster.call("PUT", f"{GOVERNED}/resourcequotas/limits/status", quota)
    bare = {"containers": [{"name": "main", "image": IMAGE}]}
    cluster.wait("the quota", lambda: "must specify limits.cpu" in (rejection(cluster, bare) or ""))

    defaults = {"type": "Container", "default": DEFAULT_LIMITS, "defaultRequest": DEFAULT_REQUESTS}
    cluster.create(f"{GOVERNED}/limitranges", {"metadata": {"name": "defaults"}, "spec": {"limits": [defaults]}})
    cluster.wait("the LimitRange", lambda: rejection(cluster, bare) is None)


def gives_the_pod_its_first_request(outcome: Outcome) -> bool:
    """The server derives a missing pod-level request from the containers' before a LimitRange adds to those."""
    before, after = pod_spec(outcome.before), pod_spec(outcome.after)
    derived = pod_model.written(before, "limits").keys() - pod_model.written(before, "requests").keys()
    had, has = (pod_model.aggregate(spec, pod_model.requests) for spec in (before, after))
    return any(has[name] and not had[name] for name in derived)


def asks_above_a_default_limit(outcome: Outcome) -> bool:
    """tagfit cannot see a LimitRange, and adds no limit unasked. So with no limit in the document, a tag that states
    only a request above the default limit is rejected, as the same request in the document would be."""
    main = pod_model.containers(pod_spec(outcome.before))["main"]
    for dimension, default in DEFAULT_LIMITS.items():
        least = outcome.ask.least(dimension, pod_model.size(main, dimension), outcome.site)
        growth = outcome.site.get("default_policy", {}).get("retry_memory_factor", 1) ** (outcome.ask.attempt - 1)
        request = least.request * (growth if dimension == "memory" else 1)
        if least.limit == UNLIMITED and request > quantity(default):
            return True
    return False


@pytest.mark.usefixtures("governed")
def test_a_pod_that_a_limit_range_and_a_quota_accepted_is_still_accepted(cluster, placed, record_property):
    accepted = []
    for outcome in chain.from_iterable(placed.values()):
        beyond_tagfit = asks_above_a_default_limit(outcome) or gives_the_pod_its_first_request(outcome)
        if not beyond_tagfit and rejection(cluster, pod_spec(outcome.before)) is None:
            accepted.append(outcome)
    record_property("pods", len(accepted))
    assert len(accepted) >= 200

    def faults(outcome: Outcome):
        if why := rejection(cluster, pod_spec(outcome.after)):
            yield why

    assert_no_faults(accepted, faults)

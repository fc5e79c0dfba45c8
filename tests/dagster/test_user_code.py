"""The helpers that run in user code."""

import dagster as dg
import pytest
import user_code
from dagster_aws.pipes import PipesECSClient
from dagster_k8s.job import get_user_defined_k8s_config
from dagster_k8s.pipes import build_pod_body
from on_ecs import GPU, SITE, last, main, size
from tagfit import RefusedError
from tagfit.dagster import check_definitions, pipes_pod_spec, pipes_run_task_params, run_tags


@pytest.fixture
def site(tmp_path):
    (tmp_path / "tagfit.toml").write_text(SITE)
    return tmp_path / "tagfit.toml"


def test_run_tags_size_a_run_on_the_stock_launcher(aws, deploy, site):
    stock = deploy("EcsRunLauncher", {}, module="dagster_aws.ecs")
    stock.launch("big", "train", tags=run_tags(user_code.defs, ["big", "train"], site=site))
    call = last(aws)
    assert (size(call), main(call)["resourceRequirements"]) == (("4096", "16384"), GPU)
    assert call["capacityProviderStrategy"][0]["capacityProvider"] == "gpu" and "launchType" not in call
    assert "command" in main(call) and run_tags(user_code.defs, "plain", site=site) == {}


def test_run_tags_for_kubernetes_are_what_dagster_reads():
    config = get_user_defined_k8s_config(run_tags(user_code.defs, "train", tags={"hw/accelerator": "l4"}))
    assert config.container_config["resources"]["limits"] == {"memory": "12Gi", "nvidia.com/gpu": "1"}
    assert config.pod_spec_config["node_selector"] == {"nvidia.com/gpu.product": "NVIDIA-L4"}


def test_run_tags_state_no_size_that_was_not_asked_for(site):
    def tags(asked, **more):
        return run_tags(user_code.defs, "plain", tags=asked, **more)

    def resources(asked):
        return get_user_defined_k8s_config(tags(asked)).container_config["resources"]

    assert resources({"hw/cpu": "2"}) == {"requests": {"cpu": "2"}}
    assert resources({"hw/gpu": "1"}) == {"limits": {"nvidia.com/gpu": "1"}}
    assert tags({"hw/gpu": "1"}, site=site).keys() == {"ecs/container_overrides", "ecs/run_task_kwargs"}
    assert tags({"hw/cpu": "2"}, site=site, baseline={"cpu": "1", "memory": "8Gi"}).get("ecs/memory", "8192") == "8192"


def test_run_tags_warn_of_a_size_that_they_assume(site, caplog):
    assert run_tags(user_code.defs, "plain", tags={"hw/cpu": "2"}, site=site)["ecs/memory"] == "4096"
    assert "assumed" in caplog.text


@pytest.mark.parametrize("more", [{}, {"hw/shm": "1Gi"}], ids=["arguments", "needs-definition"])
def test_a_pipes_task_is_sized_from_its_definition_which_is_never_copied(aws, site, more):
    containers = [{"name": "train", "image": "i"}, {"name": "logs", "image": "i"}]
    aws.ecs.register_task_definition(
        family="train", networkMode="awsvpc", cpu="1024", memory="8192", containerDefinitions=containers
    )
    aws.calls.clear()
    own = {"containerOverrides": [{"name": "train", "command": ["train"]}]}
    params = {"taskDefinition": "train", "launchType": "FARGATE", "overrides": own}

    @dg.asset(tags={"hw/external": "true", "hw/cpu": "2", **more})
    def outside(context: dg.AssetExecutionContext, ecs: PipesECSClient):
        return pipes_run_task_params(context, params, site=site)

    call = dg.materialize([outside], resources={"ecs": PipesECSClient(aws.ecs)}).output_for_node("outside")
    assert size(call) in [("2048", None), ("2048", "8192")] and call["taskDefinition"] == "train"
    assert not aws.made("RegisterTaskDefinition")


def test_run_tags_of_a_job_follow_its_graph(tmp_path):
    (tmp_path / "peak.toml").write_text('target = "ecs"\ndefault_policy.merge = "peak"')
    assert run_tags(user_code.fanned, site=tmp_path / "peak.toml")["ecs/memory"] == str(3 * 3072)


def test_pipes_tasks_get_the_needs_that_the_run_does_not(site):
    @dg.asset(tags={"hw/external": "true", "hw/accelerator": "t4", "hw/memory": "20Gi"})
    def outside(context: dg.AssetExecutionContext):
        base = {"node_selector": {"zone": "a"}, "containers": [{"image": "i", "volume_mounts": []}]}
        params = pipes_run_task_params(context, {"taskDefinition": "t", "launchType": "FARGATE"}, site=site)
        return params, pipes_pod_spec(context, base)

    params, pod_spec = dg.materialize([outside]).output_for_node("outside")
    assert (size(params)[1], main(params)["resourceRequirements"]) == ("20480", GPU)
    pod = build_pod_body("p", None, None, {}, None, pod_spec).spec
    assert pod.node_selector == {"zone": "a", "nvidia.com/gpu.product": "Tesla-T4"}
    assert pod.containers[0].resources.limits == {"memory": "20Gi", "nvidia.com/gpu": "1"}
    assert run_tags(dg.Definitions([outside]), site=site) == {}


def test_the_check_lists_every_problem(site):
    def asset(name, **tags):
        return dg.asset(name=name, tags={key.replace("__", "/"): value for key, value in tags.items()})(lambda: 1)

    check_definitions(user_code.defs, site)
    assets = [
        asset("typo", hw__memroy="1Gi"),
        asset("slip", hw_memory="1Gi"),
        asset("outside", hw__external="true", hw__gpu="9"),
        asset("arm", hw__arch="arm64"),
        asset("x86", hw__arch="amd64"),
    ]
    with pytest.raises(RefusedError) as raised:
        check_definitions(dg.Definitions(assets, jobs=[dg.define_asset_job("both", ["arm", "x86"])]), site)
    named = sorted(line.split(":")[0].strip() for line in raised.value.message.splitlines()[1:])
    assert named == ["asset outside", "asset slip", "asset typo", "job both"]


def test_each_way_to_name_a_selection(site):
    def cpu(selection):
        return run_tags(user_code.defs, selection, site=site)["ecs/cpu"]

    assert [cpu(user_code.big), cpu([user_code.small_is_whole]), cpu([dg.AssetSpec("big")])] == ["4096", "2048", "4096"]
    check_definitions(dg.definitions(lambda: user_code.defs), site)
    with pytest.raises(RefusedError, match="shared memory"):
        run_tags(user_code.defs, "big", site=site, tags={"hw/shm": "1Gi"})


def test_a_check_can_start_a_pipes_task(site):
    @dg.asset_check(asset=user_code.plain, op_tags={"hw/external": "true", "hw/gpu": "1"})
    def outside(context):
        return dg.AssetCheckResult(
            passed="GPU" in str(pipes_run_task_params(context, {"taskDefinition": "t"}, site=site))
        )

    assert [each.passed for each in dg.materialize([user_code.plain, outside]).get_asset_check_evaluations()] == [True]

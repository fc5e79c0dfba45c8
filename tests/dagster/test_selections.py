"""Each way to start a run is sized from the steps that will really run."""

import logging

import pytest
from dagster._core.launcher import LaunchRunContext, ResumeRunContext
from dagster._daemon.asset_daemon import AssetDaemon
from dagster._daemon.backfill import execute_backfill_iteration
from dagster_graphql.client.query import LAUNCH_PARTITION_BACKFILL_MUTATION
from deployment import IN_PROCESS, start
from on_ecs import GPU, SITE, last, main, size
from tagfit import InputError


@pytest.mark.parametrize(
    ("assets", "checks", "expected"),
    [
        (["small"], [], ("512", "1024")),
        (["small", "big"], [], ("4096", "16384")),
        (["small", "plain"], [], ("512", "1024")),
        (["low"], [], (None, "2048")),
        (["low", "wide/high"], [], ("1024", "8192")),
        (["composed"], [], ("2048", "6144")),
        ([], [("small", "small_is_whole")], ("2048", "4096")),
    ],
)
def test_an_ad_hoc_selection(aws, ecs, assets, checks, expected):
    ecs.launch(*assets, checks=checks)
    assert (size(last(aws)), last(aws)["launchType"]) == (expected, "FARGATE")


def test_automation(aws, deploy):
    ecs = deploy("EcsRunLauncher", {}, SITE, auto_materialize={"use_sensors": False})
    daemon = AssetDaemon(ecs.instance.get_auto_materialize_settings(), pre_sensor_interval_seconds=0)
    ecs.instance.daemon_cursor_storage.set_cursor_values({"ASSET_DAEMON_PAUSED": "false"})
    daemon._run_iteration_impl(ecs.workspace, None, {}, {})
    ecs.dequeue()
    assert main(last(aws))["resourceRequirements"] == GPU


def test_a_backfill(aws, ecs):
    params = {"partitionNames": ["a", "b"], "assetSelection": [{"path": ["sliced"]}]}
    ecs.graphql(LAUNCH_PARTITION_BACKFILL_MUTATION, backfillParams=params)
    list(execute_backfill_iteration(ecs.workspace, logging.getLogger("backfill")))
    ecs.dequeue()
    assert [size(call) for call in aws.made("RunTask")] == [("1024", "7168")] * 2


def test_dynamic_steps_count_as_often_as_they_can_overlap(aws, deploy):
    ecs = deploy("EcsRunLauncher", {}, 'default_policy.merge = "peak"')
    ecs.launch(job="fanned")
    assert size(last(aws))[1] == str(3 * 3072)
    failed = ecs.launch(job="fanned", config=IN_PROCESS)
    assert size(last(aws))[1] == "3072"
    start(main(last(aws))["command"], WORK_FAILS="y").wait()
    assert "3Gi    hw/memory on op work[y]" in ecs.log(ecs.retry(failed))


@pytest.mark.parametrize(
    ("strategy", "error", "memory"),
    [("FROM_FAILURE", "ValueError", "1024"), ("FROM_ASSET_FAILURE", "MemoryError", "2048")],
)
def test_retrying_only_a_cpu_step_drops_the_gpu(aws, ecs, strategy, error, memory):
    failed = ecs.launch("train", "report", config=IN_PROCESS)
    assert main(last(aws))["resourceRequirements"] == GPU
    start(main(last(aws))["command"], REPORT_RAISES=error).wait()
    ecs.retry(failed, strategy)
    assert (size(last(aws)), last(aws)["launchType"]) == (("512", memory), "FARGATE")
    assert "resourceRequirements" not in main(last(aws))


def test_a_resume_is_decided_afresh(aws, ecs):
    run = ecs.instance.get_run_by_id(ecs.launch("train"))
    launcher, context = ecs.instance.run_launcher, ResumeRunContext(run, ecs.workspace.create_request_context(), 1)
    if not launcher.supports_resume_run:
        # Older releases of dagster-aws cannot resume, and tagfit must not seem to.
        with pytest.raises(NotImplementedError):
            launcher.resume_run(context)
        return
    launcher.resume_run(context)
    assert "resume_run" in main(last(aws))["command"]
    assert (size(last(aws))[1], main(last(aws))["resourceRequirements"]) == (str(2 * 12 * 1024), GPU)


def test_unreadable_asset_tags_fail_the_launch(aws, ecs):
    run = ecs.instance.get_run_by_id(ecs.submit("train"))
    with pytest.raises(InputError, match="tags cannot be read"):
        ecs.instance.run_launcher.launch_run(LaunchRunContext(run, None))
    assert not aws.made("RunTask") and "tags cannot be read" in ecs.log(run.run_id)

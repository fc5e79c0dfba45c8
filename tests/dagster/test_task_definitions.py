"""Copying a task definition, while ECS throttles or refuses."""

import time
import uuid

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError
from tagfit import _task_definitions

TAGS = [{"key": "cost-centre", "value": "7"}, {"key": "team", "value": "ml"}]
THROTTLED = ("ThrottlingException", "Rate exceeded")


@pytest.fixture
def launch(aws, monkeypatch):
    """Fits a call whose definition must change, and returns the ARN of the copy."""
    monkeypatch.setattr(time, "sleep", lambda _: None)
    config = Config(retries={"total_max_attempts": 1})
    ecs = boto3.client("ecs", endpoint_url=aws.environment["AWS_ENDPOINT_URL"], config=config)
    family, main = f"work-{uuid.uuid4()}", {"name": "run", "image": "i", "memory": 64}
    reserved = {"key": "aws:cloudformation:stack-name", "value": "s"}
    ecs.register_task_definition(family=family, containerDefinitions=[main], tags=[*reversed(TAGS), reserved])
    aws.calls.clear()

    def to_arm(document):
        changed = {**document["task_definition"], "runtimePlatform": {"cpuArchitecture": "ARM64"}}
        return {**document, "task_definition": changed}

    return lambda: _task_definitions.fit(ecs, {"taskDefinition": family}, to_arm)["taskDefinition"]


def fail(aws, operation, errors, of_copy=True):
    """Answers that operation with each of these errors, and then as usual."""

    def answer(name, arguments):
        is_copy = "_tagfit_" in arguments.get("taskDefinition", arguments.get("family", ""))
        return errors.pop() if errors and name == operation and is_copy == of_copy else None

    aws.fail = answer


def test_a_copy_keeps_the_tags_that_a_user_may_set(aws, launch):
    assert aws.ecs.describe_task_definition(taskDefinition=launch(), include=["TAGS"]).get("tags") == TAGS


def test_a_role_that_may_not_tag_still_launches_and_is_told(aws, launch, caplog):
    denied = ("AccessDeniedException", "User: daemon is not authorized to perform: ecs:TagResource")
    aws.fail = lambda _, arguments: denied if "tags" in arguments else None
    assert launch() == launch() and "has no tags" in caplog.text


@pytest.mark.parametrize("of_copy", [True, False])
def test_a_throttled_describe_is_tried_again_and_registers_nothing(aws, launch, of_copy):
    first = launch()
    fail(aws, "DescribeTaskDefinition", [THROTTLED] * 3, of_copy)
    assert launch() == first and len(aws.made("RegisterTaskDefinition")) == 1


@pytest.mark.parametrize(
    "error",
    [THROTTLED, ("ClientException", "Too many concurrent attempts to create a new revision of the specified family.")],
)
def test_a_busy_register_is_tried_again(aws, launch, error):
    fail(aws, "RegisterTaskDefinition", [error])
    assert launch().endswith(":1")


@pytest.mark.parametrize(
    "errors",
    [[THROTTLED] * 99, [("AccessDeniedException", "no")], [("ServerException", "oops")], [("ClientException", "no")]],
    ids=lambda errors: errors[0][0],
)
def test_no_error_is_taken_for_not_found(aws, launch, errors):
    fail(aws, "DescribeTaskDefinition", list(errors))
    with pytest.raises(ClientError, match=errors[0][0]):
        launch()
    assert not aws.made("RegisterTaskDefinition")


def test_a_copy_that_was_deregistered_is_registered_again(aws, launch):
    aws.ecs.deregister_task_definition(taskDefinition=launch())
    launch()
    assert len(aws.made("RegisterTaskDefinition")) == 2

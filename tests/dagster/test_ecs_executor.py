"""A whole run through the ECS executor. Each task's command runs as a local process."""

from deployment import start
from on_ecs import GPU, last, main, size


def test_each_step_gets_its_own_hardware_and_nothing_leaks(aws, ecs):
    run_id = ecs.launch(job="ecs_steps", tags={"ecs/memory": "1024"})
    worker = last(aws)
    assert size(worker) == (None, "1024") and "resourceRequirements" not in main(worker)

    aws.stand_for(worker["taskDefinition"])
    steps = []
    aws.on_run_task = lambda call: steps.append(start(main(call)["command"], main(call)["environment"]))
    start(main(worker)["command"]).wait()
    assert [step.wait() for step in steps] == [0, 0, 0] and ecs.status(run_id) == "SUCCESS", ecs.log(run_id)

    first, retried, after = aws.made("RunTask")
    assert (size(first)[1], size(retried)[1], main(first)["memory"]) == ("8192", "16384", 8192)
    for call in (first, retried):
        assert main(call)["resourceRequirements"] == GPU and "launchType" not in call
        assert len(main(call)["environment"]) == len(main(after)["environment"]) + 1
    assert size(after) == (None, None) and after["launchType"] == "FARGATE"
    assert "resourceRequirements" not in main(after) and "capacityProviderStrategy" not in after

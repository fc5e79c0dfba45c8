"""What the Kubernetes suites share."""

JOBS = "/apis/batch/v1/namespaces/default/jobs"


def launcher_config(cluster):
    return {
        "service_account_name": "default",
        "instance_config_map": "instance",
        "dagster_home": "/dagster",
        "load_incluster_config": False,
        "kubeconfig_file": str(cluster.kubeconfig),
    }

"""The promise that `apply` never harms a job that runs today, as seeded cases and a model to judge them.

| Job | Both platforms | Kubernetes | ECS |
|---|---|---|---|
| Generate | `asks` | `pod_sites`, `pods` | `task_sites`, `tasks` |
| Model the platform | `sizes` | `pod_model` | `task_model` |
| Judge an outcome | `outcomes`, `changes` | `pod_checks` | `task_checks` |

The models follow the platforms' own source and API docs, and share nothing with tagfit.
"""

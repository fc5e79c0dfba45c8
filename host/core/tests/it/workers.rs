use serde_json::{Value, json};
use tagfit::{Options, Request};

use crate::support::site;

const POOLS: &str = "default_policy.merge = 'peak'
    pool = [{name = 'Small', memory = '8Gi', max_workers = 3}, {name = 'default'}, {name = 't4', accelerator = 't4', gpus = 4}]";

fn groups(site_text: &str, request: &Value) -> Value {
    let workers = site(site_text).workers(&Request::from_value(request).unwrap(), &Options::default()).unwrap();
    workers
        .groups
        .iter()
        .map(|group| json!([group.name, group.replicas, group.decision.spec.memory_bytes >> 30, group.steps]))
        .collect()
}

#[test]
fn steps_with_one_pool_and_accelerator_share_workers_sized_for_the_largest() {
    let step = |name, after: &[&str], tags| json!({"name": name, "after": after, "tags": tags});
    let request = json!({"run": {"tags": {"ecs/memory": 99_000}}, "steps": [
        step("a", &[], json!({"hw/memory": "4Gi"})),
        step("b", &[], json!({"hw/memory": "5Gi", "hw/spot": true})),
        step("c", &["a", "b"], json!({"hw/memory": "50Gi"})),
        step("d", &["c"], json!({})),
        step("e", &["c"], json!({"hw/gpu": 1})),
        step("f", &["e"], json!({"hw/accelerator": "t4,l4"})),
        step("g", &[], json!({"hw/gpu": 4})),
    ]});
    let expected = json!([
        ["plain", 1, 50, ["c"]],
        ["small", 2, 5, ["a", "b", "d"]],
        ["t4", 1, 2, ["e", "f"]],
        ["t4-2", 1, 2, ["g"]]
    ]);
    assert_eq!(groups(POOLS, &request), expected);
}

#[test]
fn replicas_keep_to_the_pool_and_the_run() {
    let replicas = |site_text, at_once: Option<u32>| {
        groups(site_text, &json!({"run": {"max_concurrent": at_once}, "steps": [{"name": "a", "dynamic": true}]}))[0][1]
            .clone()
    };
    assert_eq!(
        [replicas(POOLS, Some(9)), replicas(POOLS, Some(2)), replicas(POOLS, None), replicas("", None)],
        [3, 2, 3, 1]
    );
    assert_eq!(groups("", &json!({})), json!([]));
}

#[test]
fn steps_that_fit_no_one_machine_together_get_a_group_each() {
    let site = site("[[pool]]\nname = 'mixed'\ninstance_types = ['c5.9xlarge', 'r5.4xlarge']");
    let tags = [json!({"hw/cpu": 30}), json!({"hw/memory": "100Gi"}), json!({"hw/cpu": 20})];
    let steps: Vec<_> =
        ["a", "b", "c"].iter().zip(tags).map(|(name, tags)| json!({"name": name, "tags": tags})).collect();
    let workers = site.workers(&Request::from_value(&json!({"steps": steps})).unwrap(), &Options::default()).unwrap();
    let groups: Vec<_> = workers.groups.iter().map(|group| group.steps.join(" ")).collect();
    assert_eq!(groups, ["a c", "b"]);
}

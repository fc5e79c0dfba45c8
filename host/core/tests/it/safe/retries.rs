use serde_json::{Value, json};

use super::apply;
use crate::support::{GIB, resolve, site};

const DOUBLES: &str = "default_policy.retry_memory_factor = 2\n";
const POOL: &str = "[[pool]]\nname = 'only'\nmemory = '29Gi'\n";

fn retry(memory: &str, step_count: usize) -> Value {
    let steps: Value =
        (0..step_count).map(|n| json!({"name": format!("s{n}"), "tags": {"hw/memory": memory}})).collect();
    json!({"run": {"attempt": 2, "tags": {"hw/merge": "peak"}}, "steps": steps})
}

#[test]
fn a_retry_grows_to_the_most_that_a_pool_holds() {
    let site = site(&format!("{DOUBLES}{POOL}"));
    assert_eq!(resolve(&site, &retry("8Gi", 1)).unwrap().spec.memory_bytes, 16 * GIB);
    assert_eq!(resolve(&site, &retry("8Gi", 2)).unwrap().spec.memory_bytes, 29 * GIB);
    let capped = resolve(&site, &retry("16Gi", 1)).unwrap();
    assert_eq!(capped.spec.memory_bytes, 29 * GIB);
    assert!(capped.to_string().contains("raised from 16Gi for a retry, to the most that fits"), "{capped}");
}

#[test]
fn a_retry_leaves_room_for_the_documents_sidecars() {
    let pod = json!({"containers": [{"name": "main"}, {"name": "side", "resources": {"limits": {"memory": "4Gi"}}}]});
    for bound in [POOL, "limits.memory = '29Gi'"] {
        let after = apply(&site(&format!("{DOUBLES}{bound}")), &retry("16Gi", 1), &pod).document;
        assert_eq!(after["containers"][0]["resources"]["limits"]["memory"], "25Gi");
    }
}

#[test]
fn a_refusal_names_the_size_that_the_tags_state_and_how_it_came_about() {
    let site = site(&format!("{DOUBLES}{POOL}"));
    let too_large = resolve(&site, &retry("30Gi", 1)).unwrap_err();
    assert!(too_large.message().contains("memory 30Gi is from `hw/memory`"), "{too_large}");
    let too_many = resolve(&site, &retry("16Gi", 2)).unwrap_err();
    assert!(
        too_many.message().contains("32Gi is from `hw/memory` on op s0, with the steps that can overlap it"),
        "{too_many}"
    );
}

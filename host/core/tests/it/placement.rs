use serde_json::{Value, json};
use tagfit::Document;
use tagfit::internal::site_from_machines;

use crate::support::{resolve, root, site, tagged};

#[test]
fn the_cases_pass() {
    tagfit::harness::assert_passes(root().join("host/core/tests/cases"));
}

#[test]
fn check_warns_of_what_would_go_wrong() {
    let text = "limits.cpu = 4\nprofile.big.'hw/cpu' = 8
        pool = [{name = 'a', kubernetes.labels.x = 1}, {name = 'b', kubernetes.labels = {x = 1, y = 1}}, {name = 'c'}]";
    let warnings = site(text).check().unwrap();
    let starts =
        ["pool `a` has labels that also select the nodes of `b`", "pool `c` has no labels", "profile `big` is refused"];
    assert!(
        warnings.len() == 3 && warnings.iter().zip(starts).all(|(warning, start)| warning.message.starts_with(start)),
        "{warnings:?}"
    );
}

#[test]
fn nodes_become_pools() {
    let node = |pool: &str, memory: &str, gpus: u8, mut labels: Value, taints: Value| {
        labels["cloud.google.com/gke-nodepool"] = pool.into();
        let allocatable = json!({"cpu": "7910m", "memory": memory, "nvidia.com/gpu": gpus.to_string()});
        json!({"metadata": {"name": pool, "labels": labels}, "spec": {"taints": taints}, "status": {"allocatable": allocatable}})
    };
    let a100 = json!({"cloud.google.com/gke-accelerator": "nvidia-tesla-a100", "cloud.google.com/gke-gpu-partition-size": "1g.5gb"});
    let nodes = [
        node("mig", "80Gi", 7, a100, json!([{"key": "team", "value": "ml", "effect": "NoSchedule"}])),
        node(
            "cpu",
            "29000000Ki",
            0,
            json!({}),
            json!([{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]),
        ),
        node("cpu", "28999000Ki", 0, json!({}), json!(null)),
        node("cheap", "28Gi", 0, json!({"cloud.google.com/gke-spot": "true"}), json!(null)),
        node("win", "28Gi", 0, json!({"kubernetes.io/os": "windows"}), json!(null)),
        node("odd", "28Gi", 1, json!({"nvidia.com/gpu.product": "Unheard-Of"}), json!(null)),
    ];
    let text =
        site_from_machines(tagfit::Target::Kubernetes, &Document::from_value(json!({"kind": "List", "items": nodes})))
            .unwrap();
    assert!(text.contains("# Node odd is left out") && text.contains("memory = \"28319Mi\""), "{text}");
    let resolver = site(&text);
    assert_eq!(resolver.pools().collect::<Vec<_>>(), ["cpu", "cheap", "mig"]);
    let slice = resolve(&resolver, &tagged(json!({"hw/gpu-partition": "1g.5gb"}))).unwrap();
    assert_eq!(slice.rendered()["pod_spec"]["tolerations"][0]["value"], "ml");
    assert_eq!(resolve(&resolver, &tagged(json!({"hw/spot": true}))).unwrap().spec.pool.unwrap(), "cheap");
}

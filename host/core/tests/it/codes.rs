//! Refusals and warnings that no case file reaches, each beside a request that does not get it.

use serde_json::{Value, json};
use tagfit::{Document, ErrorKind, Options, Request, Resolver, Warning};

use crate::chain::{act, probed};
use crate::support::{resolve, site, tagged};

#[track_caller]
fn assert_refused(resolver: &Resolver, tags: Value, code: &str, says: &str) {
    let error = resolve(resolver, &tagged(tags)).unwrap_err();
    assert_eq!((error.kind(), error.code()), (ErrorKind::Refused, code), "{error}");
    assert!(error.message().contains(says), "{error}");
}

fn message<'a>(warnings: &'a [Warning], code: &str) -> Option<&'a str> {
    warnings.iter().find(|warning| warning.code == code).map(|warning| warning.message.as_str())
}

#[test]
fn not_on_flyte() {
    let flyte = site("target = 'flyte'");
    assert_refused(&flyte, json!({"hw/arch": "arm64"}), "not-on-flyte", "an architecture");
    resolve(&flyte, &tagged(json!({"hw/arch": "amd64"}))).unwrap();
}

#[test]
fn too_small() {
    let ecs = site("target = 'ecs'");
    let with_side = |memory| json!({"steps": [{"name": "a"}], "containers": {"side": {"hw/memory": memory}}});
    let error = resolve(&ecs, &with_side("5Mi")).unwrap_err();
    assert_eq!((error.kind(), error.code()), (ErrorKind::Refused, "too-small"), "{error}");
    assert!(error.message().contains("`side` no less than 6Mi"), "{error}");
    resolve(&ecs, &with_side("6Mi")).unwrap();
}

#[test]
fn no_model() {
    let resolver = site("");
    let with_side = |model| {
        let step = json!({"name": "a", "tags": {"hw/accelerator": "t4"}});
        json!({"steps": [step], "containers": {"side": {"hw/accelerator": model}}})
    };
    let error = resolve(&resolver, &with_side("h100")).unwrap_err();
    assert_eq!((error.kind(), error.code()), (ErrorKind::Refused, "no-model"), "{error}");
    resolve(&resolver, &with_side("t4")).unwrap();

    assert_refused(
        &site("target = 'ecs'"),
        json!({"hw/accelerator": "mi300x"}),
        "no-model",
        "no known EC2 instance type",
    );
}

#[test]
fn no_instance_type() {
    let ecs = site("target = 'ecs'");
    assert_refused(&ecs, json!({"hw/accelerator": "t4", "hw/gpu": 16}), "no-instance-type", "EC2");
    resolve(&ecs, &tagged(json!({"hw/accelerator": "t4", "hw/gpu": 4}))).unwrap();
}

#[test]
fn needs_object() {
    let resolver = site("pool = [{ name = 'l4', accelerator = 'l4', sharing = 'dra', kubernetes.labels.pool = 'l4' }]");
    let request = Request::from_value(&tagged(json!({"hw/gpu": 1}))).unwrap();
    let apply = |document| resolver.apply(&request, &Options::default(), &Document::from_value(document)).unwrap();
    let pod = json!({"kind": "Pod", "spec": {"containers": [{"name": "main"}]}});

    let alone = apply(pod.clone());
    assert!(message(&alone.warnings, "needs-object").unwrap().contains("ResourceClaimTemplate"));
    let in_a_list = apply(json!({"kind": "List", "items": [pod]}));
    assert_eq!(message(&in_a_list.warnings, "needs-object"), None);
}

#[test]
fn narrowed() {
    let flyte = site("target = 'flyte'");
    let warnings = |models| resolve(&flyte, &tagged(json!({"hw/accelerator": models}))).unwrap().warnings;
    assert!(message(&warnings("l4,t4"), "narrowed").unwrap().contains("`l4`"));
    assert_eq!(message(&warnings("l4"), "narrowed"), None);
}

#[test]
fn tiny() {
    let resolver = probed("");
    assert!(message(&act(&resolver, "tiny").unwrap().warnings, "tiny").unwrap().contains("nanocores"));
    assert_eq!(message(&act(&resolver, "nothing").unwrap().warnings, "tiny"), None);
}

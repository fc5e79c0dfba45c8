use std::cell::Cell;

use proptest::prelude::*;
use serde_json::{Value, json};
use tagfit::{Applied, Document, Error, ErrorKind, Options, Request, Resolver};

use crate::support::{TagChoice, for_all, root, site, tagged, tags_from, unless_refused};

fn cases_site(name: &str, more: &str) -> Resolver {
    site(&format!("{more}\n{}", std::fs::read_to_string(root().join("host/core/tests/cases").join(name)).unwrap()))
}

fn apply(resolver: &Resolver, request: &Value, document: &Value) -> Result<(Value, String), Error> {
    let document = Document::from_value(document.clone());
    let Applied { document, warnings, .. } =
        resolver.apply(&Request::from_value(request)?, &Options::default(), &document)?;
    Ok((document.into_value(), warnings.iter().map(|warning| format!("{warning}\n")).collect()))
}

fn call() -> Value {
    json!({
        "taskDefinition": "t", "launchType": "FARGATE", "platformVersion": "1.4.0", "novel": "kept 1",
        "networkConfiguration": {"awsvpcConfiguration": {"subnets": ["kept 2"], "assignPublicIp": "ENABLED"}},
        "overrides": {"cpu": "1 vCPU", "memory": "3GB", "ephemeralStorage": {"sizeInGiB": 50}, "containerOverrides": [
            {"name": "run", "command": ["kept 3"], "environment": [{"name": "A", "value": "kept 4"}], "memoryReservation": 3000},
        ]},
    })
}

fn definition() -> Value {
    json!({
        "family": "kept 5", "cpu": "1024", "memory": "4096", "requiresCompatibilities": ["FARGATE"], "networkMode": "awsvpc",
        "containerDefinitions": [
            {"name": "side", "image": "kept 6", "cpu": 256, "memory": 512, "environment": [{"name": "B", "value": "kept 7"}]},
            {"name": "run", "image": "kept 8", "memory": 2048, "linuxParameters": {"novel": "kept 9"}},
        ],
    })
}

fn pod() -> Value {
    let rule = |key, value| json!({"key": key, "operator": "In", "values": [value]});
    let terms = [
        [rule("zone", "kept 1"), rule("pool", "general")],
        [rule("zone", "kept 2"), rule("cloud.google.com/gke-accelerator", "k80")],
    ];
    json!({
        "nodeSelector": {"pool": "spot", "disk": "kept 3"}, "tolerations": [{"key": "kept 4"}], "novel": "kept 5",
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": terms.map(|term| json!({"matchExpressions": term})),
        }}},
        "containers": [
            {"name": "side", "image": "kept 6", "resources": {"requests": {"cpu": 0.5}, "limits": {"memory": "100Mi"}}},
            {"name": "main", "args": ["kept 7"], "env": [{"name": "A", "value": "kept 8"}],
             "resources": {"requests": {"cpu": "0.25"}, "limits": {"cpu": 1, "memory": "3Gi", "amd.com/gpu": 1, "example.com/fuse": "1"}}},
        ],
    })
}

fn requests() -> impl Strategy<Value = Value> {
    const TAGS: [TagChoice; 9] = [
        ("hw/cpu", 0.25, &["100m", "3"]),
        ("hw/memory", 0.25, &["700Mi", "9G", "200Gi"]),
        ("hw/disk", 0.25, &["5Gi", "90Gi"]),
        ("hw/shm", 0.25, &["1Gi"]),
        ("hw/spot", 0.25, &["true"]),
        ("hw/arch", 0.25, &["amd64", "arm64"]),
        ("hw/gpu", 0.25, &["1"]),
        ("hw/accelerator", 0.25, &["t4,l4", "a10g,a100"]),
        ("hw/gpu-shared", 0.25, &["true"]),
    ];
    let sides = vec![json!({"side": {"hw/memory": "1Gi"}}), json!({"side": {"hw/gpu-shared": true}})];
    let sides = prop::option::of(prop::sample::select(sides));
    (tags_from(&TAGS), 1..=2usize, 1..=2, sides).prop_map(|(tags, step_count, attempt, sides)| {
        let steps = [json!({"name": "a", "tags": tags}), json!({"name": "b"})];
        json!({"run": {"attempt": attempt}, "steps": steps[..step_count], "containers": sides})
    })
}

#[test]
fn twice_equals_once_and_nothing_is_lost() {
    let retries = "default_policy.retry_memory_factor = 1.5";
    let job = json!({"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": {"spec": pod()}}}}});
    let both = json!({"run_task": call(), "task_definition": definition()});
    let (ecs, gke, bare) = (cases_site("ecs.toml", retries), cases_site("gke.toml", retries), site(retries));
    let pairs =
        [(&ecs, call()), (&ecs, definition()), (&ecs, both.clone()), (&bare, both), (&gke, job), (&bare, pod())];
    for (resolver, document) in pairs {
        let applied = Cell::new(0);
        for_all(150, requests(), |request| {
            let Some((once, _)) = unless_refused(apply(resolver, &request, &document)) else { return };
            assert_eq!(
                apply(resolver, &request, &once).map(|twice| twice.0).map_err(|error| error.to_string()),
                Ok(once.clone()),
                "{request}"
            );
            let kept = |value: &Value| value.to_string().matches("kept ").count();
            assert_eq!(kept(&once), kept(&document), "{request}: {once}");
            applied.set(applied.get() + 1);
        });
        assert!(applied.get() > 30, "only {} were applied to {document}", applied.get());
    }
}

#[test]
fn a_call_leaves_fargate() {
    let (call, warnings) =
        apply(&cases_site("ecs.toml", ""), &tagged(json!({"hw/gpu": 1, "hw/memory": "1Gi"})), &call()).unwrap();
    let expected = json!({
        "taskDefinition": "t", "novel": "kept 1", "capacityProviderStrategy": [{"capacityProvider": "t4", "weight": 1}],
        "networkConfiguration": {"awsvpcConfiguration": {"subnets": ["kept 2"]}},
        "overrides": {"cpu": "1 vCPU", "memory": "1024", "containerOverrides": [{
            "name": "run", "command": ["kept 3"], "environment": [{"name": "A", "value": "kept 4"}], "memory": 1024,
            "resourceRequirements": [{"type": "GPU", "value": "1"}],
        }]},
    });
    assert_eq!(call, expected);
    for removed in ["launchType", "platformVersion", "assignPublicIp", "ephemeralStorage", "memoryReservation"] {
        assert!(warnings.contains(removed), "{warnings}");
    }
}

#[test]
fn a_definition_leaves_room_for_its_other_containers() {
    let (definition, _) = apply(&site(""), &tagged(json!({"hw/memory": "8Gi"})), &definition()).unwrap();
    assert_eq!((&definition["cpu"], &definition["memory"]), (&json!("2048"), &json!("9216")));
    let main = &definition["containerDefinitions"][1];
    assert_eq!((&main["cpu"], &main["memory"]), (&Value::Null, &json!(9216 - 512)));
}

#[test]
fn beside_a_call_the_definition_changes_only_if_it_must() {
    let (resolver, both) = (cases_site("ecs.toml", ""), json!({"run_task": call(), "task_definition": definition()}));
    let after = |tags| apply(&resolver, &tagged(tags), &both).unwrap().0["task_definition"].clone();
    assert_eq!(after(json!({"hw/gpu": 1, "hw/arch": "amd64"})), definition());
    let changed = after(json!({"hw/shm": "1Gi"}));
    assert_eq!(
        changed["containerDefinitions"][1]["linuxParameters"],
        json!({"novel": "kept 9", "sharedMemorySize": 1024})
    );
    assert_eq!(changed["requiresCompatibilities"], json!(["EC2"]));
}

#[test]
fn a_call_alone_refuses_what_it_cannot_do_without() {
    let resolver = cases_site("ecs.toml", "");
    assert_eq!(apply(&resolver, &tagged(json!({"hw/arch": "arm64"})), &call()).unwrap_err().code(), "needs-definition");
    assert_eq!(apply(&site(""), &tagged(json!({"hw/gpu": 1})), &call()).unwrap_err().code(), "not-on-fargate");
    assert!(apply(&site(""), &tagged(json!({"hw/shm": "1Gi"})), &call()).unwrap().1.contains("shared memory"));
}

#[test]
fn a_pod_loses_only_what_would_keep_it_from_its_pool() {
    let (pod, warnings) =
        apply(&cases_site("gke.toml", ""), &tagged(json!({"hw/accelerator": "a100", "hw/cpu": 2})), &pod()).unwrap();
    assert_eq!(
        pod["nodeSelector"],
        json!({"disk": "kept 3", "pool": "a100", "cloud.google.com/gke-accelerator": "nvidia-tesla-a100"})
    );
    let terms = &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
    assert!([0, 1].iter().all(|&term| terms[term]["matchExpressions"].as_array().unwrap().len() == 1), "{terms}");
    let resources = json!({"requests": {"cpu": "2"}, "limits": {"cpu": "2", "memory": "3Gi", "example.com/fuse": "1", "nvidia.com/gpu": "1"}});
    assert_eq!(pod["containers"][1]["resources"], resources);
    assert_eq!(warnings.matches("warning[removed]").count(), 4, "{warnings}");
}

#[test]
fn a_requirement_goes_into_every_term() {
    let (pod, _) = apply(&site(""), &tagged(json!({"hw/accelerator": "t4,l4"})), &pod()).unwrap();
    let terms = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
        .as_array()
        .unwrap();
    assert!(terms.len() == 2 && terms.iter().all(|term| term.to_string().contains("Tesla-T4")), "{terms:?}");
}

#[test]
fn a_yaml_stream_keeps_its_meaning_and_gains_a_claim_template() {
    let text = "# note\nkind: ConfigMap\ndata: {a: 'on', b: '0644', c: \"x\\n y\\n\"}\n---\nkind: Pod\nmetadata: {namespace: n1}\n\
                spec: {containers: [{name: only}], volumes: [{secret: {defaultMode: 0644, optional: yes}}]}\n";
    let (resolver, document) = (cases_site("gke.toml", ""), text.parse::<Document>().unwrap());
    let apply = |tags, document| {
        resolver.apply(&Request::from_value(&tagged(tags)).unwrap(), &Options::default(), document).unwrap()
    };
    assert_eq!(apply(json!({}), &document).document.to_string(), text);
    let once = apply(json!({"hw/gpu": 1}), &document).document.to_string().parse::<Document>().unwrap();
    assert_eq!(apply(json!({"hw/gpu": 1}), &once).document.to_string(), once.to_string());
    let once = once.clone().into_value();
    assert_eq!(once[0]["data"], json!({"a": "on", "b": "0644", "c": "x\n y\n"}));
    assert_eq!(once[1]["spec"]["volumes"][0]["secret"], json!({"defaultMode": 420, "optional": true}));
    assert_eq!((&once[2]["kind"], &once[2]["metadata"]["namespace"]), (&json!("ResourceClaimTemplate"), &json!("n1")));
}

#[test]
fn a_bad_document_names_its_cause_and_place() {
    for (text, says) in [
        ("", "the document is empty"),
        ("kind: Service", "there is no pod template in its `Service`"),
        ("Resources: {}", "it is not RunTask arguments"),
        (
            "kind: Set\nspec: {a: [{containers: [{name: head}]}]}\n---\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: store}]}",
            "Set has `head`; Pod `p` has `store`",
        ),
        ("kind: Pod\nspec:\n  a: [\nb", "d.yaml:"),
        ("containers: []\ncontainers: []", "d.yaml:2: `containers` is given twice"),
        ("containers: [{name: main, resources: {requests: {'cpu ': 4}}}]", "asks for `cpu `"),
        ("containers: [{name: main, resources: {requests: {cpu: 1,5}}}]", "asks for `5`"),
        ("containers: [{name: main, resources: []}]", "`containers[0].resources` is not an object"),
        (
            "containers: [{name: main, resources: {limits: {memory: lots}}}]",
            "`resources.limits.memory` of container `main`",
        ),
        ("containers: [{name: a}, {name: b}]", "no container `main`, only [`a`, `b`]"),
    ] {
        let request = Request::from_value(&tagged(json!({"hw/cpu": 1}))).unwrap();
        let read = Document::from_reader("d.yaml", text.as_bytes());
        let error = read.and_then(|document| site("").apply(&request, &Options::default(), &document)).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.message().contains(says), "{text}: {error}");
    }
}

#[test]
fn a_definition_that_fargate_cannot_run_goes_to_instances() {
    for (key, value) in [("networkMode", json!("bridge")), ("volumes", json!([{"host": {"sourcePath": "/data"}}]))] {
        let mut both = json!({"run_task": {"launchType": "EC2"}, "task_definition": definition()});
        both["task_definition"][key] = value;
        let (both, _) = apply(&cases_site("ecs.toml", ""), &tagged(json!({"hw/cpu": 2})), &both).unwrap();
        assert_eq!(both["run_task"]["capacityProviderStrategy"][0]["capacityProvider"], "asg");
    }
}

#[test]
fn a_stale_constraint_leaves_its_other_clauses() {
    let expression = "attribute:ecs.instance-type == m5.large and attribute:ecs.availability-zone == z";
    let call = json!({"cluster": "c", "placementConstraints": [{"type": "memberOf", "expression": expression}]});
    let (call, _) = apply(&cases_site("ecs.toml", ""), &tagged(json!({"hw/gpu": 1})), &call).unwrap();
    assert_eq!(
        call["placementConstraints"],
        json!([{"type": "memberOf", "expression": "attribute:ecs.availability-zone == z"}])
    );
}

#[test]
fn a_sidecars_override_is_not_taken_for_the_main_container() {
    let call = json!({"overrides": {"containerOverrides": [{"name": "datadog", "memory": 256}]}});
    assert!(
        apply(&site(""), &tagged(json!({"hw/cpu": 2})), &call).unwrap_err().message().contains("no container `run`")
    );
}

#[test]
fn a_pod_that_moves_loses_the_old_pools_instance_type() {
    let pod = json!({"containers": [{"name": "main"}], "nodeSelector": {"pool": "general", "node.kubernetes.io/instance-type": "n2-standard-8"}});
    let selector =
        |tags| apply(&cases_site("gke.toml", ""), &tagged(tags), &pod).unwrap().0["nodeSelector"].to_string();
    assert!(
        selector(json!({"hw/cpu": 2})).contains("n2-standard-8")
            && !selector(json!({"hw/gpu": 1})).contains("n2-standard-8")
    );
}

#[test]
fn an_amount_that_kubernetes_would_not_read_is_respelled() {
    let pod = json!({"containers": [{"name": "main", "resources": {"requests": {"cpu": "1,5", "ephemeral-storage": "1.5Gi"}}}]});
    let (pod, _) = apply(&site(""), &tagged(json!({"hw/memory": "1Gi"})), &pod).unwrap();
    assert_eq!(
        pod["containers"][0]["resources"]["requests"],
        json!({"cpu": "1500m", "ephemeral-storage": "1.5Gi", "memory": "1Gi"})
    );
}

#[test]
fn each_pod_template_with_the_main_container_is_found_at_any_depth() {
    let template = |name: &str| json!({"template": {"spec": {"containers": [{"name": name}]}}});
    let roles = json!({"head": template("head"), "gpu/a~b": template("main"), "groups": [template("main")]});
    let before = json!({"kind": "Cluster", "spec": {"roles": roles}, "status": template("main")});
    let (after, _) = apply(&site(""), &tagged(json!({"hw/cpu": 2})), &before).unwrap();
    let cpu = |role: &Value| role["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"].clone();
    let roles = &after["spec"]["roles"];
    assert_eq!([cpu(&roles["gpu/a~b"]), cpu(&roles["groups"][0])], ["2", "2"]);
    assert_eq!((&roles["head"], &after["status"]), (&template("head"), &before["status"]));
}

#[test]
fn spark_is_warned_that_it_sizes_its_own_containers() {
    let executor = json!({"template": {"spec": {"containers": [{"name": "executor"}]}}});
    let before = json!({"kind": "SparkApplication", "spec": {"executor": executor}});
    assert!(apply(&site(""), &tagged(json!({"hw/cpu": 2})), &before).unwrap().1.contains("Spark sizes its containers"));
}

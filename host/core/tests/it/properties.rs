//! Properties of the real default component, on Kubernetes and ECS, with pools and without.

use std::cell::Cell;

use proptest::prelude::*;
use serde_json::{Value, json};
use tagfit::{Decision, Document, Options, Request, Resolver, Scope, Target};

use crate::support::{GIB, TagChoice, for_all, resolve, site, tags_from, unless_refused};

const CASES_PER_SITE: u32 = 100;

const TAGS: [TagChoice; 12] = [
    ("hw/cpu", 0.33, &["250m", "1", "3", "7.5"]),
    ("ecs/cpu", 0.12, &["256", "1000", "4096"]),
    ("hw/memory", 0.33, &["100Mi", "3G", "3Gi", "17GB"]),
    ("ecs/memory", 0.12, &["512", "9000"]),
    ("hw/disk", 0.12, &["10Gi", "90Gi"]),
    ("hw/shm", 0.1, &["64Mi", "2Gi"]),
    ("hw/gpu", 0.12, &["1", "2", "4"]),
    ("hw/accelerator", 0.14, &["t4", "a100", "h100", "t4_or_l4", "l4,a100", "a100-80gb,h100"]),
    ("hw/gpu-memory", 0.07, &["8Gi", "24GB", "80GB"]),
    ("hw/gpu-partition", 0.04, &["1g.10gb", "3g.40gb", "none"]),
    ("hw/gpu-shared", 0.08, &["true"]),
    ("hw/spot", 0.5, &["true", "true", "true", "false"]),
];

struct Pool {
    name: &'static str,
    cores: u64,
    memory_gib: u64,
    spot: bool,
    /// The model and the count.
    gpus: Option<(&'static str, u32)>,
}

const POOLS: [Pool; 7] = [
    Pool { name: "spot", cores: 4, memory_gib: 32, spot: true, gpus: None },
    Pool { name: "small", cores: 4, memory_gib: 8, spot: false, gpus: None },
    Pool { name: "large", cores: 16, memory_gib: 64, spot: false, gpus: None },
    Pool { name: "one-t4", cores: 4, memory_gib: 16, spot: false, gpus: Some(("t4", 1)) },
    Pool { name: "l4", cores: 16, memory_gib: 64, spot: false, gpus: Some(("l4", 4)) },
    Pool { name: "a100", cores: 16, memory_gib: 64, spot: false, gpus: Some(("a100", 8)) },
    Pool { name: "h100", cores: 16, memory_gib: 64, spot: false, gpus: Some(("h100", 8)) },
];

fn site_with_pools(target: &str) -> Resolver {
    let mut text = format!("target = '{target}'\n");
    for Pool { name, cores, memory_gib, spot, gpus } in POOLS {
        text += &format!("[[pool]]\nname = '{name}'\ncpu = {cores}\nmemory = '{memory_gib}Gi'\nspot = {spot}\n");
        text += &format!("kubernetes.labels.pool = '{name}'\necs.capacity_provider = '{name}'\n");
        if let Some((model, count)) = gpus {
            text += &format!("accelerator = '{model}'\ngpus = {count}\n");
        }
    }
    site(&text)
}

/// A run and its three steps.
fn runs() -> impl Strategy<Value = (Value, Vec<Value>)> {
    let step = |n: usize| {
        let overrides = prop::option::weighted(0.17, tags_from(&TAGS));
        (tags_from(&TAGS), tags_from(&TAGS), overrides).prop_map(move |(tags, asset, overrides)| {
            json!({"name": format!("s{n}"), "tags": tags, "assets": {format!("a{n}"): asset}, "overrides": overrides})
        })
    };
    let run = prop_oneof![Just(Value::Null), tags_from(&TAGS).prop_map(|tags| json!({"tags": tags}))];
    (run, vec![step(0), step(1), step(2)])
}

/// Checks a property on each request that is decided, and that each site decides a good share of them.
fn for_each_decided(property: impl Fn(&Resolver, &Value, &[Value], &Decision)) {
    let sites = [
        ("Kubernetes", site("")),
        ("ECS", site("target = 'ecs'")),
        ("Kubernetes with pools", site_with_pools("kubernetes")),
        ("ECS with pools", site_with_pools("ecs")),
    ];
    for (name, resolver) in sites {
        println!("on {name}");
        let decided = Cell::new(0);
        for_all(CASES_PER_SITE, runs(), |(run, steps)| {
            if let Some(decision) = unless_refused(resolve(&resolver, &json!({"run": run, "steps": steps}))) {
                property(&resolver, &run, &steps, &decision);
                decided.set(decided.get() + 1);
            }
        });
        assert!(decided.get() > CASES_PER_SITE / 4, "only {} requests were decided on {name}", decided.get());
    }
}

#[track_caller]
fn assert_covers(resolver: &Resolver, large: &Decision, small: &Decision, request: &[Value]) {
    let context = format!("{}\n{large}\ndoes not cover\n{small}", json!(request));
    let (large, small) = (&large.spec, &small.spec);
    assert!(large.cpu_millis >= small.cpu_millis && large.memory_bytes >= small.memory_bytes, "{context}");
    assert!(
        large.disk_bytes >= small.disk_bytes && large.shm_bytes >= small.shm_bytes && large.spot <= small.spot,
        "{context}"
    );
    let Some(asked) = &small.accelerator else { return };
    let given = large.accelerator.as_ref().expect(&context);
    assert!(
        given.count >= asked.count && given.memory_bytes >= asked.memory_bytes && given.shared <= asked.shared,
        "{context}"
    );
    let power = |name: &String| {
        let model = resolver.catalog().model(name).unwrap();
        (model.memory_bytes, model.compute_capability.as_ref().unwrap().parse::<f32>().unwrap())
    };
    let covers =
        |(memory, level): (u64, f32)| asked.models.iter().map(power).any(|least| memory >= least.0 && level >= least.1);
    // In a pool, the model is the pool's own, which may be better than the one that was asked for.
    let has_own_models = small.pool.is_none() && !asked.models.is_empty();
    assert!(!has_own_models || (!given.models.is_empty() && given.models.iter().map(power).all(covers)), "{context}");
    let slices = |partition: &Option<String>| partition.as_ref().and_then(|name| name[..1].parse::<u8>().ok());
    if let Some(slice) = slices(&given.partition) {
        assert!(slices(&asked.partition).map_or(asked.shared, |least| slice >= least), "{context}");
    }
}

#[test]
fn the_result_covers_every_step() {
    for_each_decided(|resolver, run, steps, decision| {
        // Other run tags do not reach a step's own container.
        let request = Request::from_value(&json!({"run": run, "steps": steps})).unwrap();
        for step in steps
            .iter()
            .filter(|_| run["tags"].as_object().is_none_or(|tags| tags.keys().all(|key| key.starts_with("hw/"))))
        {
            let scope = Options::default().scope(Scope::Step(step["name"].as_str().unwrap().into()));
            if let Some(alone) = unless_refused(resolver.resolve_with(&request, &scope)) {
                assert_covers(resolver, decision, &alone, steps);
            }
        }
        // And against the tags themselves, with no policy in between.
        for step in steps.iter().filter(|step| step["overrides"].is_null()) {
            for tags in step["assets"].as_object().unwrap().values().chain([&step["tags"]]) {
                let number = |key: &str| tags[key].as_str().and_then(|text| text.parse::<f64>().ok()).unwrap_or(0.0);
                assert!(decision.spec.cpu_millis as f64 >= (1000.0 * number("hw/cpu")).max(number("ecs/cpu") / 1.024));
                assert!(decision.spec.memory_bytes as f64 >= number("ecs/memory") * 1_048_576.0);
                assert!(
                    f64::from(decision.spec.accelerator.as_ref().map_or(0, |given| given.count)) >= number("hw/gpu")
                );
            }
        }
    });
}

#[test]
fn order_changes_nothing() {
    for_each_decided(|resolver, run, steps, decision| {
        for order in [[2, 1, 0], [1, 2, 0]] {
            let again = resolve(resolver, &json!({"run": run, "steps": order.map(|at| &steps[at])})).unwrap();
            assert_eq!(json!(again), json!(decision));
        }
    });
}

#[test]
fn names_change_only_the_reasons() {
    for_each_decided(|resolver, run, steps, decision| {
        let mut renamed = steps.to_vec();
        renamed.iter_mut().zip(["z", "y", "x"]).for_each(|(step, name)| step["name"] = name.into());
        let mut specs =
            [resolve(resolver, &json!({"run": run, "steps": renamed})).unwrap().spec, decision.spec.clone()];
        specs.iter_mut().flat_map(|spec| &mut spec.accelerator).for_each(|accelerator| accelerator.models.sort());
        assert_eq!(specs[0], specs[1]);
    });
}

#[test]
fn one_more_step_never_shrinks_it() {
    for_each_decided(|resolver, run, steps, decision| {
        for fewer in [&steps[..1], &steps[..2], &steps[1..]] {
            if let Some(mut before) = unless_refused(resolve(resolver, &json!({"run": run, "steps": fewer}))) {
                // An upgrade covers a model of each step, which need not be the one that two steps had in common.
                let is_upgraded = decision.warnings.iter().any(|warning| warning.code == "upgraded");
                if let Some(accelerator) = before.spec.accelerator.as_mut().filter(|_| is_upgraded && fewer.len() > 1) {
                    accelerator.models.clear();
                }
                assert_covers(resolver, decision, &before, steps);
            }
        }
    });
}

#[test]
fn the_pool_holds_the_work_and_is_the_one_rendered() {
    for_each_decided(|_, _, _, decision| {
        let spec = &decision.spec;
        let Some(name) = &spec.pool else { return };
        let pool = POOLS.iter().find(|pool| pool.name == name).unwrap();
        assert!(spec.cpu_millis <= 1000 * pool.cores && spec.memory_bytes <= pool.memory_gib * GIB, "{decision}");
        assert!(spec.spot || !pool.spot, "{decision}");
        assert_eq!(spec.accelerator.is_some(), pool.gpus.is_some(), "{decision}");
        if let (Some(accelerator), Some((model, gpus))) = (&spec.accelerator, pool.gpus) {
            assert!(accelerator.count <= gpus && accelerator.models == [model], "{decision}");
        }
        let rendered = decision.rendered();
        let selected = if decision.target == Target::Ecs {
            &rendered["run_task"]["capacityProviderStrategy"][0]["capacityProvider"]
        } else {
            &rendered["pod_spec"]["nodeSelector"]["pool"]
        };
        assert_eq!(selected, name, "{rendered}");
    });
}

#[test]
fn apply_gives_an_empty_document_the_rendered_sizes() {
    for_each_decided(|resolver, run, steps, _| {
        // `resolve` prints the built-in default, which `apply` does not write. So every size is stated here.
        let mut run = json!({"tags": run["tags"], "max_concurrent": 1});
        for (key, least) in [("hw/cpu", "250m"), ("hw/memory", "100Mi"), ("hw/disk", "1Gi")] {
            run["tags"][key] = least.into();
        }
        let Some(decision) = unless_refused(resolve(resolver, &json!({"run": run, "steps": steps}))) else { return };
        let (document, sizes, rendered_sizes) = if decision.target == Target::Ecs {
            (json!({"taskDefinition": "t"}), "/overrides/memory", "/run_task/overrides/memory")
        } else {
            (json!({"containers": [{"name": "main"}]}), "/containers/0/resources", "/pod_spec/containers/0/resources")
        };
        let request = Request::from_value(&json!({"run": run, "steps": steps})).unwrap();
        let applied = resolver.apply(&request, &Options::default(), &Document::from_value(document));
        let applied = applied.unwrap().document.into_value();
        assert_eq!(applied.pointer(sizes), Some(decision.rendered().pointer(rendered_sizes).unwrap()), "{applied}");
    });
}

#[derive(Clone, Debug)]
struct GraphStep {
    index: usize,
    /// Zero for a step with no tag.
    mebibytes: u64,
    /// The indexes of the steps that it waits for, all lower than its own.
    after: Vec<usize>,
}

/// The steps of an acyclic graph, in any order.
fn graphs() -> impl Strategy<Value = Vec<GraphStep>> {
    let step = |index: usize, density: f64| {
        let mebibytes = prop_oneof![1 => Just(0), 4 => 1..50u64];
        (mebibytes, prop::collection::vec(prop::bool::weighted(density), index)).prop_map(move |(mebibytes, edges)| {
            GraphStep { index, mebibytes, after: (0..index).filter(|&earlier| edges[earlier]).collect() }
        })
    };
    (1..=11usize, 0.1..0.5)
        .prop_flat_map(move |(count, density)| (0..count).map(|index| step(index, density)).collect::<Vec<_>>())
        .prop_shuffle()
}

/// The most memory that steps can hold at one time, found by trying every set of steps.
fn true_peak(graph: &[GraphStep], max_concurrent: Option<u32>) -> u64 {
    let mut graph = graph.to_vec();
    graph.sort_by_key(|step| step.index);
    // A set of steps is a bit mask.
    let mut ancestors = vec![0u32; graph.len()];
    for step in &graph {
        for &earlier in &step.after {
            ancestors[step.index] |= 1 << earlier | ancestors[earlier];
        }
    }
    let mut peak = 0;
    for set in 0..1u32 << graph.len() {
        let members = || graph.iter().filter(|step| set >> step.index & 1 == 1);
        let independent = members().all(|step| ancestors[step.index] & set == 0);
        if independent && max_concurrent.is_none_or(|most| set.count_ones() <= most) {
            peak = peak.max(members().map(|step| step.mebibytes).sum());
        }
    }
    peak
}

#[test]
fn peak_agrees_with_brute_force() {
    let (peak, max) = (site("default_policy.merge = 'peak'"), site(""));
    for_all(1500, (graphs(), 1..4u32), |(graph, limit)| {
        let mut steps = Vec::new();
        for step in &graph {
            let memory = (step.mebibytes > 0).then(|| format!("{}Mi", step.mebibytes));
            steps.push(json!({"name": step.index, "after": step.after, "tags": {"hw/memory": memory}}));
        }
        let largest_step = graph.iter().map(|step| step.mebibytes).max().unwrap();
        for max_concurrent in [None, Some(limit)] {
            let truth = true_peak(&graph, max_concurrent);
            let request =
                json!({"run": {"max_concurrent": max_concurrent}, "baseline": {"memory": "1Ki"}, "steps": steps});
            let found = resolve(&peak, &request).unwrap().spec.memory_bytes >> 20;
            if max_concurrent.is_some() {
                assert!(found >= truth, "{found} is below {truth}");
            } else {
                assert_eq!(found, truth);
            }
            // The warning under max is never a false alarm.
            let warned = resolve(&max, &request).unwrap().warnings.iter().any(|warning| warning.code == "overlap");
            assert!(!warned || truth > largest_step);
        }
    });
}

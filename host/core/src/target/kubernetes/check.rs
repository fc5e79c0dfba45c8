//! What the API server would reject in placement that tags or policies wrote.

use serde_json::{Map, Value};

use super::labels::EFFECTS;
use crate::model::error::{Result, ensure};
use crate::model::names::{is_label_key, is_label_value};
use crate::model::quantity::LARGEST;
use crate::model::spec::{ExtendedResource, Placement, Requirement, Toleration};

const LONGEST_AFFINITY: usize = 64 << 10;

pub(super) fn placement(placement: &Placement) -> Result<()> {
    for (key, value) in &placement.node_labels {
        label(Some(key), [value])?;
        let agrees = placement.node_labels.iter().all(|other| other.0 != *key || other.1 == *value);
        ensure!(agrees, "the node label `{key}` has two values");
    }
    for rule in &placement.node_requirements {
        requirement(rule)?;
    }
    for each in &placement.tolerations {
        toleration(each)?;
    }
    for resource in &placement.extended_resources {
        extended_resource(resource, &placement.extended_resources)?;
    }
    if let Some(text) = &placement.affinity {
        ensure!(is_affinity(text), "the affinity is not a Kubernetes `Affinity`");
    }
    Ok(())
}

fn label<'a>(key: Option<&String>, values: impl IntoIterator<Item = &'a String>) -> Result<()> {
    if let Some(key) = key {
        ensure!(is_label_key(key), "`{key}` is not a Kubernetes label key");
    }
    for value in values {
        ensure!(is_label_value(value), "`{value}` is not a Kubernetes label value");
    }
    Ok(())
}

fn requirement(Requirement { key, operator, values }: &Requirement) -> Result<()> {
    label(Some(key), values)?;
    let has_right_values = match (operator.as_str(), values.as_slice()) {
        ("In" | "NotIn", [_, ..]) | ("Exists" | "DoesNotExist", []) => true,
        ("Gt" | "Lt", [number]) => number.parse::<i64>().is_ok(),
        _ => false,
    };
    ensure!(has_right_values, "`{key}` has the operator `{operator}` with {values:?}");
    Ok(())
}

fn toleration(Toleration { key, value, effect, seconds }: &Toleration) -> Result<()> {
    label(key.as_ref(), value)?;
    let effect = effect.as_deref();
    ensure!(
        effect.is_none_or(|effect| EFFECTS.contains(&effect)),
        "a toleration's effect is one of `{}`",
        EFFECTS.join("`, `")
    );
    ensure!(key.is_some() || value.is_none(), "a toleration has a value but no key");
    ensure!(seconds.is_none() || effect == Some("NoExecute"), "only a `NoExecute` toleration may have seconds");
    Ok(())
}

fn extended_resource(ExtendedResource { name, amount }: &ExtendedResource, all: &[ExtendedResource]) -> Result<()> {
    let has_own_domain = name.split_once('/').is_some_and(|(domain, _)| !domain.ends_with("kubernetes.io"));
    ensure!(
        is_label_key(name) && (has_own_domain || name.starts_with("hugepages-")),
        "`{name}` is not an extended resource's name"
    );
    ensure!((1..=LARGEST).contains(amount), "the amount of `{name}` is {amount}");
    ensure!(all.iter().filter(|other| other.name == *name).count() == 1, "`{name}` is asked for twice");
    Ok(())
}

fn is_affinity(text: &str) -> bool {
    let is_part = |(name, part): (&String, &Value)| {
        part.is_object() && ["nodeAffinity", "podAffinity", "podAntiAffinity"].contains(&name.as_str())
    };
    text.len() <= LONGEST_AFFINITY
        && serde_json::from_str::<Map<_, _>>(text).is_ok_and(|parts| parts.iter().all(is_part))
}

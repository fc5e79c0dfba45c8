//! Applying a decision to pods, and to the workloads that hold a pod template.

mod containers;
mod find;
mod nodes;
mod pod;
mod read;
mod snake_case;
mod stale;

use serde_json::Value;

use self::find::{Location, pod_specs};
use self::pod::Pod;
use super::Kubernetes;
use super::plan::REQUIRED;
use crate::input::json::add_missing;
use crate::model::code::WarningCode;
use crate::model::decision::Warning;
use crate::model::error::Result;
use crate::target::edit::{bad_document, change_list, named, set};
use crate::target::{Editor, Visit};

const CONTAINERS: &[&str] = &["containers"];
const INIT_CONTAINERS: &[&str] = &["initContainers"];
const SELECTOR: &str = "nodeSelector";
const TERMS: &[&str] = &["affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"];

impl Editor for Kubernetes {
    fn recognises(&self, values: &[Value], _: bool) -> bool {
        !pod_specs(values).is_empty()
    }

    fn edit(
        &self,
        values: &mut Vec<Value>,
        is_stream: bool,
        main: &str,
        visit: &mut Visit,
        warnings: &mut Vec<Warning>,
    ) -> Result<()> {
        let found = meant(pod_specs(values), values, main)?;
        for location in found {
            let Some(spec) = location.spec_mut(values) else { continue };
            let is_snake_case = snake_case::is_used_in(spec);
            let before = if is_snake_case { snake_case::to_camel_case(spec.clone()) } else { spec.clone() };
            let mut pod = Pod::new(self, before.clone())?;
            visit(&mut pod, warnings)?;
            let is_changed = pod.spec != before;
            if is_changed {
                *spec = if is_snake_case { snake_case::to_snake_case(pod.spec) } else { pod.spec };
            }
            if is_changed && location.kind(values).is_some_and(|kind| kind.ends_with("SparkApplication")) {
                let message =
                    "Spark sizes its containers and its heap by `cores` and `memory`, whatever a pod template says";
                warnings.push(Warning::new(WarningCode::Dropped, message));
            }
            for object in pod.needed_objects {
                add_object(values, is_stream, &location, object, warnings);
            }
        }
        Ok(())
    }
}

/// The only pod spec, or else each that has the main container.
fn meant(all: Vec<Location>, values: &[Value], main: &str) -> Result<Vec<Location>> {
    if all.len() == 1 {
        return Ok(all);
    }
    let has_main = |at: &Location| at.spec(values).is_some_and(|spec| named(spec, CONTAINERS, main).is_some());
    let (with_main, others): (Vec<_>, Vec<_>) = all.into_iter().partition(has_main);
    if with_main.is_empty() {
        let choices: Vec<_> = others.iter().map(|at| at.describe(values)).collect();
        return Err(bad_document(format!("none of its pods has a container `{main}`: {}", choices.join("; ")))
            .with_help("name the main one with `--container`, or with `container` in the site file"));
    }
    Ok(with_main)
}

/// Puts an object that a pod needs beside the pod's workload, where the document has room for one.
fn add_object(
    values: &mut Vec<Value>,
    is_stream: bool,
    beside: &Location,
    mut object: Value,
    warnings: &mut Vec<Warning>,
) {
    if let Some(namespace) = beside.object(values).and_then(|workload| workload.pointer("/metadata/namespace")) {
        set(&mut object, &["metadata", "namespace"], namespace.clone());
    }
    if let (Some(list), true) = (values.get_mut(beside.document), beside.is_in_a_list()) {
        change_list(list, &["items"], |held| add_missing(held, &[object]));
    } else if is_stream {
        add_missing(values, &[object]);
    } else {
        warnings
            .push(Warning::new(WarningCode::NeedsObject, format!("the pod starts only once this exists: {object}")));
    }
}

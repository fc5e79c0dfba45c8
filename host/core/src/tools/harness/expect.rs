//! What a case expects of the JSON output, and where that differs.

use serde_json::Value;

use crate::model::code::ErrorCode;
use crate::model::error::{Error, Result};
use crate::model::options::Target;
use crate::model::text::{one_line, suggest};
use crate::target::Targets;

/// The fields that tagfit itself names under a path. A mistyped one under `absent` would be a check that cannot fail.
fn known_fields(path: &str) -> Option<Vec<&'static str>> {
    Some(match path {
        "" => {
            let targets = Target::ALL.iter().map(|target| target.as_str());
            ["spec", "reasons", "warnings", "passed_over", "untouched", "target", "log", "error"]
                .into_iter()
                .chain(targets)
                .collect()
        }
        "spec" => vec![
            "cpu_millis",
            "cpu_limit_millis",
            "memory_bytes",
            "memory_limit_bytes",
            "disk_bytes",
            "shm_bytes",
            "arch",
            "pool",
            "spot",
            "accelerator",
            "containers",
            "extra",
        ],
        "spec.accelerator" => vec!["models", "count", "memory_bytes", "partition", "shared"],
        "error" => vec!["code", "message", "help", "log"],
        other => Targets::default().format(other.parse().ok()?).rendered_keys().to_vec(),
    })
}

pub(super) struct Expectation<'a> {
    present: Value,
    absent: Vec<&'a str>,
}

impl<'a> Expectation<'a> {
    pub fn new(present: Value, absent: Vec<&'a str>, expects_refusal: bool) -> Result<Self> {
        if !has_assertion(&present) && absent.is_empty() && !expects_refusal {
            return Err(Error::input(ErrorCode::BadCase, "the case expects nothing")
                .with_help("add `expect`, `absent` or `refused`"));
        }
        for path in &absent {
            let mut parent = String::new();
            for name in path.split('.') {
                let Some(known) = known_fields(&parent) else { break };
                if !known.contains(&name) {
                    return Err(Error::input(
                        ErrorCode::BadCase,
                        format!("`{path}` is always absent: the output has no such field"),
                    )
                    .with_help_if(suggest(name, known.iter().copied())));
                }
                parent = join_path(&parent, name);
            }
        }
        Ok(Self { present, absent })
    }

    pub fn mismatches(&self, output: &Value) -> Vec<String> {
        let mut mismatches = Vec::new();
        compare("", &self.present, Some(output), &mut mismatches);
        for path in &self.absent {
            if let Some((target, _)) = path.split_once('.')
                && target.parse::<Target>().is_ok()
                && output.get(target).is_none()
            {
                mismatches.push(format!("`{path}` is always absent: the case has another target"));
            }
        }
        for path in &self.absent {
            if let Some(found) = search(output, &path.replace(['"', '\''], "")) {
                mismatches.push(differs(path, "absent", &found.to_string()));
            }
        }
        mismatches
    }
}

pub(super) fn differs(what: &str, expected: &str, actual: &str) -> String {
    format!("{}\n  expected: {}\n  actual:   {}", one_line(what), one_line(expected), one_line(actual))
}

fn has_assertion(expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => fields.values().any(has_assertion),
        Value::Array(items) => items.is_empty() || items.iter().any(has_assertion),
        _ => true,
    }
}

fn join_path(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}

fn child<'v>(value: &'v Value, name: &str) -> Option<&'v Value> {
    value.get(name).or_else(|| value.get(name.parse::<usize>().ok()?))
}

/// Follows a dotted path. A key may itself hold dots, as `nvidia.com/gpu` does.
fn follow<'v>(value: &'v Value, path: &str) -> Option<&'v Value> {
    child(value, path).or_else(|| splits(path).find_map(|(name, rest)| follow(child(value, name)?, rest)))
}

/// Like [`follow`], but searches each item of a list that the path gives no index for.
fn search<'v>(value: &'v Value, path: &str) -> Option<&'v Value> {
    let found = child(value, path).or_else(|| splits(path).find_map(|(name, rest)| search(child(value, name)?, rest)));
    if found.is_some() || path.starts_with(char::is_numeric) {
        return found;
    }
    value.as_array()?.iter().find_map(|item| search(item, path))
}

/// Each way to split a path at a dot, with the longest first part first.
fn splits(path: &str) -> impl Iterator<Item = (&str, &str)> {
    path.rmatch_indices('.').map(|(dot, _)| (&path[..dot], &path[dot + 1..]))
}

fn matches(expected: &Value, actual: &Value) -> bool {
    let mut mismatches = Vec::new();
    compare("", expected, Some(actual), &mut mismatches);
    mismatches.is_empty()
}

/// An expected table may leave out keys, and an expected list of tables may leave out items. Other values must be equal.
fn compare(path: &str, expected: &Value, actual: Option<&Value>, mismatches: &mut Vec<String>) {
    match (expected, actual) {
        (Value::Object(fields), actual) if !fields.is_empty() => {
            for (name, expected) in fields {
                compare(&join_path(path, name), expected, actual.and_then(|actual| follow(actual, name)), mismatches);
            }
        }
        (Value::Object(_), Some(Value::Object(_))) => {}
        (Value::Array(wanted), Some(found @ Value::Array(items))) if wanted.first().is_some_and(Value::is_object) => {
            let mut unmatched: Vec<_> = items.iter().collect();
            for expected in wanted {
                match unmatched.iter().position(|item| matches(expected, item)) {
                    Some(position) => drop(unmatched.remove(position)),
                    None => mismatches.push(differs(path, &format!("an item with {expected}"), &found.to_string())),
                }
            }
        }
        (expected, Some(actual)) if expected == actual => {}
        (Value::Number(expected), Some(Value::Number(actual)))
            if expected.is_f64() && expected.as_f64() == actual.as_f64() => {}
        (expected, actual) => {
            mismatches.push(differs(path, &expected.to_string(), &actual.map_or("absent".into(), Value::to_string)))
        }
    }
}

//! Applying a decision to a pod's selector, affinity and tolerations.

use serde_json::Value;

use super::stale::StaleSelectors;
use crate::input::json::{add_missing, is_empty};
use crate::model::code::WarningCode;
use crate::model::decision::Warning;
use crate::model::spec::Requirement;
use crate::place::Allocation;
use crate::target::edit::{change_list, entries, items, remove_and_warn, removed, set, text};
use crate::target::kubernetes::Kubernetes;
use crate::target::kubernetes::plan::{NodeRules, REQUIRED, require_too};

const SELECTOR: &str = "nodeSelector";
const TERMS: &[&str] = &["affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"];
const EXPRESSIONS: &[&str] = &["matchExpressions"];

pub(super) fn write(
    pod: &mut Value,
    kubernetes: &Kubernetes,
    rules: &NodeRules,
    allocation: &Allocation,
    warnings: &mut Vec<Warning>,
) {
    let own_selector: Vec<_> =
        entries(pod, &[SELECTOR]).map(|(key, value)| Requirement::label(key, &as_text(value))).collect();
    let new_terms = rules.terms();
    let mut decided = rules.firm_rules();
    decided.extend(in_every_term(&new_terms));
    let stale = StaleSelectors::new(kubernetes, allocation, decided, &own_selector);

    if stale.decision_picks_devices
        && let Some(node) = text(pod, &["nodeName"])
    {
        let message = format!("`nodeName` keeps the pod on `{node}`, whatever the decision selects");
        warnings.push(Warning::new(WarningCode::Unselected, message));
    }
    for rule in own_selector {
        if let Some(why) = stale.why(&rule) {
            remove_and_warn(pod, &[SELECTOR, &rule.key], &why, warnings);
        }
    }
    for (key, value) in &rules.labels {
        set(pod, &[SELECTOR, key], value.as_str().into());
    }
    change_list(pod, TERMS, |terms| {
        remove_stale_expressions(terms, &stale, warnings);
        require_too(terms, &new_terms);
    });
    for (kind, name, more) in rules.other_affinities() {
        change_list(pod, &["affinity", kind, name], |held| add_missing(held, &more));
    }
    change_list(pod, &["tolerations"], |held| add_missing(held, &rules.tolerations_json()));
}

fn remove_stale_expressions(terms: &mut Vec<Value>, stale: &StaleSelectors, warnings: &mut Vec<Warning>) {
    let mut allows_any_node = false;
    for term in terms.iter_mut().filter(|term| !is_empty(term)) {
        change_list(term, EXPRESSIONS, |held| {
            held.retain(|old| {
                let Some(why) = stale.why(&requirement(old)) else { return true };
                removed(warnings, format_args!("the node requirement {old}"), &why);
                false
            });
        });
        allows_any_node |= is_empty(term);
    }
    // Kubernetes reads an empty term as matching no node, so all the terms go instead.
    if allows_any_node {
        terms.clear();
    }
}

fn in_every_term(terms: &[Value]) -> Vec<Requirement> {
    let Some((first, others)) = terms.split_first() else { return Vec::new() };
    let is_in_all = |expression: &&Value| others.iter().all(|term| items(term, EXPRESSIONS).contains(expression));
    items(first, EXPRESSIONS).iter().filter(is_in_all).map(requirement).collect()
}

fn requirement(expression: &Value) -> Requirement {
    let word = |key| text(expression, &[key]).unwrap_or_default();
    Requirement::new(word("key"), word("operator"), items(expression, &["values"]).iter().map(as_text).collect())
}

/// YAML may have read a label's value as a number or a boolean.
fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

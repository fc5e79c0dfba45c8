//! What selectors mean: whether they choose machines, and whether they contradict each other.
//!
//! The host compiles this same file, so it may use only the standard library.

/// Whether some node can meet all these rules about one label. Each rule is an operator and its values.
pub fn can_hold<'a>(rules: impl Iterator<Item = (&'a str, &'a [String])> + Clone) -> bool {
    let values_of =
        |wanted: &'static str| rules.clone().filter(move |(operator, _)| *operator == wanted).map(|(_, values)| values);
    if values_of("DoesNotExist").next().is_some() {
        return rules.clone().all(|(operator, _)| operator == "DoesNotExist" || operator == "NotIn");
    }
    let is_allowed = |value: &String| {
        values_of("In").all(|values| values.contains(value)) && values_of("NotIn").all(|values| !values.contains(value))
    };
    match values_of("In").next() {
        Some(candidates) => candidates.iter().any(is_allowed),
        None => true,
    }
}
/// Whether a node label or an ECS attribute tells only a zone, an operating system or an architecture.
///
/// A selector on one of these narrows the pools. Any other chooses the machines.
pub fn only_narrows(key: &str) -> bool {
    const ECS_ATTRIBUTES: [&str; 6] =
        ["availability-zone", "subnet-id", "vpc-id", "os-type", "os-family", "cpu-architecture"];
    if let Some(attribute) = key.strip_prefix("attribute:ecs.") {
        return ECS_ATTRIBUTES.contains(&attribute);
    }
    let is_zone = key.starts_with("topology.") || key.starts_with("failure-domain.");
    is_zone || matches!(key.trim_start_matches("beta."), "kubernetes.io/os" | "kubernetes.io/arch")
}

/// The clauses of an ECS expression that must all hold. One with an `or` or with brackets is a single clause.
pub fn ecs_clauses(expression: &str) -> Vec<&str> {
    if expression.contains(['(', '|']) || expression.contains(" or ") {
        return vec![expression];
    }
    expression.split(" and ").flat_map(|text| text.split("&&")).map(str::trim).collect()
}

/// Reads `key == value` or `key in [a, b]` as a key and its values. None for anything more complex.
pub fn parse_ecs_clause(clause: &str) -> Option<(&str, Vec<String>)> {
    let (key, values) = clause.split_once("==").or_else(|| clause.split_once(" in "))?;
    let values: Vec<String> =
        values.trim().trim_matches(['[', ']']).split(',').map(|value| value.trim().into()).collect();
    if key.trim().contains([' ', '(', '!']) || values.iter().any(|value| value.contains([' ', '*'])) {
        return None;
    }
    Some((key.trim(), values))
}

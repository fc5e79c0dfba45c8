//! Whether node selectors contradict each other.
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

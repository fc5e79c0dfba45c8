//! The schema is compared with what the parser and the default policy say that they take.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::tagfit;

/// The names that the site's error lists, after `expected`.
fn expected(site: &str) -> BTreeSet<String> {
    let message = tagfit::Resolver::from_toml(site, "").unwrap_err().to_string();
    let (_, names) = message.split_once("expected").unwrap_or_else(|| panic!("{site}: {message}"));
    names.split('`').skip(1).step_by(2).map(Into::into).collect()
}

/// `place` puts a value where the schema stands.
fn compare(schema: &Value, place: &dyn Fn(&str) -> String, compared: &mut u32) {
    let listed: BTreeSet<String> = match (schema.get("items"), schema.get("enum")) {
        (Some(item), _) => return compare(item, &|value| place(&format!("[{value}]")), compared),
        (_, Some(words)) => serde_json::from_value(words.clone()).unwrap(),
        _ if schema["additionalProperties"] == false => {
            schema["properties"].as_object().unwrap().keys().cloned().collect()
        }
        _ => return,
    };
    let site = place(if schema.get("enum").is_some() { "'unheard-of'" } else { "{ unheard_of = 1 }" });
    let mut taken = expected(site.strip_prefix("{ ").unwrap().strip_suffix(" }").unwrap());
    // The host hands `[profile]` to the default policy as one more setting.
    taken.retain(|name| name != "profile" || !site.contains("default_policy"));
    assert_eq!(listed, taken, "{site}");
    *compared += 1;
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        assert!(inner["description"].is_string(), "{key}");
        compare(inner, &|value| place(&format!("{{ {key} = {value} }}")), compared);
    }
}

#[test]
fn the_schema_has_just_the_keys_and_words_that_a_site_may_have() {
    let mut compared = 0;
    compare(&tagfit("schema").json(), &|value| value.into(), &mut compared);
    assert!(compared > 25, "{compared}");
}

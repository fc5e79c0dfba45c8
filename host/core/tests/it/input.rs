//! Files as people save them, and mistakes in them.

use serde_json::json;
use tagfit::{ErrorKind, Request, Resolver};

use crate::support::{resolve, site, tagged};

const CLEAN: &str = "{\n\"steps\": [{\"name\": \"résumé\", \"tags\": {\"hw/cpu\": \"2\"}}]\n}";

fn decide(name: &str, bytes: &[u8]) -> serde_json::Value {
    json!(site("").resolve(&Request::from_reader(name, bytes).unwrap()).unwrap())
}

#[test]
fn other_savings_give_the_clean_result() {
    let utf16 = |unit: fn(u16) -> [u8; 2], mark: &str| {
        format!("{mark}{CLEAN}").encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    let savings: [Vec<u8>; 8] = [
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n").into(),
        utf16(u16::to_le_bytes, "\u{feff}"),
        utf16(u16::to_be_bytes, "\u{feff}"),
        utf16(u16::to_le_bytes, ""),
        r#"{"version": 1, "run": null, "steps": [{"name": " résumé ", "after": ["gone"], "assets": null,
            "tags": {" hw/cpu": 2.0, "hw/gpu": null, "hw/memory": ""}}]}"#
            .into(),
        "[[steps]]\nname = 'résumé'\ntags.'hw/cpu' = 2".into(),
        "run.partition = 2026-01-01\nsteps = [{name = 'résumé', tags = {'hw/cpu' = '2'}}]".into(),
    ];
    for bytes in savings {
        assert_eq!(decide("request", &bytes), decide("clean.json", CLEAN.as_bytes()));
    }
}

#[test]
fn a_request_survives_serialising() {
    let text = std::fs::read_to_string(crate::support::root().join("docs/request.md")).unwrap();
    let example = text.split("```json").nth(1).unwrap().split("```").next().unwrap();
    let again = serde_json::to_vec(&example.parse::<Request>().unwrap()).unwrap();
    assert_eq!(decide("again", &again), decide("example", example.as_bytes()));
}

#[test]
fn a_file_that_is_not_toml_says_how_to_mend_it() {
    let yaml = Request::from_reader("job.YML", "kind: Job".as_bytes()).unwrap_err();
    assert!(yaml.help().unwrap().contains("only a document to apply to can be YAML"), "{yaml}");
    let help = |site| tagfit::Resolver::from_toml(site, "").unwrap_err().help().map(str::to_owned);
    assert!(help("[pool]\nname = 'a'\n[pool]\nname = 'b'").unwrap().contains("`[[pool]]`"));
    assert_eq!(help("target = 'ecs'\ntarget = 'ecs'"), None);
    assert_eq!(help("targt = 'ecs'").as_deref(), Some("did you mean `target`?"));
}

#[test]
fn a_bad_request_names_its_cause_and_place() {
    for (text, says) in [
        ("", "r.json: the request is empty"),
        ("\n[]", "r.json:2: a request is a JSON object"),
        ("{\n\"stepz\": []}", "r.json:2:7: unknown key `stepz`"),
        ("{\"steps\": [{}]}", "missing field `name`"),
        ("{\"version\": 2, \"new\": 1}", "version 2 of the format"),
        ("{\"run\": {\"attempt\": 0}}", "start at 1"),
        ("{\"baseline\": {\"memory\": 512}}", "`512Mi`"),
        ("{\"run\": {\"tags\": {\"a\": 1, \"a \": 2}}}", "`a` is given twice"),
        ("{\"run\": {\"tags\": {\"hw/cpu\": 1, \"HW/cpu\": 2}}}", "`hw/cpu` is given twice"),
        ("{\"run\": {\"tags\": {\"Tagfit/step\": 1}}}", "`Tagfit/step` cannot be set"),
        ("{\"steps\": [{\"name\": \"a\"}, {\"name\": \"a\"}]}", "steps 1 and 2 are both named `a`"),
        (r#"{"steps": [{"name": "a", "after": ["b"]}, {"name": "b", "after": ["a"]}]}"#, "`a` after `b` after `a`"),
        (r#"{"steps": [{"name": "a", "after": ["a"]}]}"#, "`a` after `a`"),
    ] {
        let error = Request::from_reader("r.json", text.as_bytes()).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.message().contains(says), "{text}: {error}");
    }
}

#[test]
fn a_bad_site_names_its_cause_and_place() {
    for (text, says) in [
        ("\n[limit]", "site:2: unknown key `limit`"),
        ("new = 1\nversion = 2", "version 2 of the format"),
        ("target = 'ec2'", "site:1: `ec2` is not a target"),
        ("[defaults]\nmemory = 512", "site:2: `512` is ambiguous"),
        ("default_policy.merge = 'sum'", "site: `[default_policy]`: "),
        ("default_policy.retry_memory_factor = 0.5", "would shrink a retry"),
        ("profile.big = { 'hw/memroy' = '1Gi' }", "`hw/memroy` in profile `big`"),
        ("[[pool]]\nname = 'a'\n[[pool]]\nname = 'A'", "site:3: two pools are named `A`"),
        (
            "[[pool]]\nname = 'a'\ninstance_types = ['g5.xlarg']",
            "site:1: pool `a`: `g5.xlarg` is not a known instance type",
        ),
        ("[[pool]]\nname = 'a'\naccelerator = 't4'\npartition = '1g.5gb'", "`t4` has no partition `1g.5gb`"),
        ("[[pool]]\nname = 'a'\necs = { launch_type = 'EC2', capacity_provider = 'b' }", "either `launch_type` or"),
        ("[[accelerator]]\nname = 't4'\naliases = ['l4']", "would name both"),
        ("[[policy]]\npath = 'gone.wasm'", "site:1: gone.wasm: cannot be read"),
    ] {
        let error = Resolver::from_toml(text, "").unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.message().contains(says), "{text}: {error}");
    }
}

#[test]
fn the_default_policys_settings_are_read_as_loosely_as_the_rest() {
    let resolver = site("default_policy = { merge = ' Peak ', run_tags = '', retry_memory_factor = '1.5' }");
    let step = |name| json!({"name": name, "attempt": 2, "tags": {"hw/memory": "2Gi"}});
    let decision = crate::support::resolve(&resolver, &json!({"steps": [step("a"), step("b")]})).unwrap();
    assert_eq!(decision.spec.memory_bytes, 6 << 30);
}

#[test]
fn a_setting_that_could_never_work_is_an_error() {
    for (text, cause) in [
        ("default_policy.retry_memory_factor = inf", "`default_policy.retry_memory_factor` is `inf`"),
        ("default_policy.retry_memory_factor = nan", "`default_policy.retry_memory_factor` is `nan`"),
        ("record.path = 's3://bucket/decisions.jsonl'", "is a URL"),
    ] {
        let error = Resolver::from_toml(text, "").unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn a_count_of_bytes_is_told_how_to_spell_it() {
    for (count, help) in [("17179869184", "write `16Gi`"), ("17179869185", "write `17179869185B`")] {
        let error = resolve(&site(""), &tagged(json!({"hw/memory": count}))).unwrap_err();
        assert_eq!(error.help(), Some(help));
    }
}

#[test]
fn marks_that_turn_text_round_are_escaped() {
    let request = json!({"steps": [{"name": "a\u{200e}\u{200f}\u{061c}z", "tags": {"hw/cpu": 2}}]});
    assert!(resolve(&site(""), &request).unwrap().to_string().is_ascii());
}

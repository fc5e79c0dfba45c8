//! The harness itself, with cases that must fail.

use tagfit::harness::{self, Report};

use crate::support::PROBE;

const REQUEST: &str = "request.steps = [{ name = 'a', tags.'hw/cpu' = 2 }]";

fn run(text: &str, filter: Option<&str>) -> Report {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("x.test.toml"), text).unwrap();
    harness::run([folder.path()], filter).unwrap()
}

#[test]
fn each_wrong_case_fails_and_says_why() {
    for (lines, says) in [
        ("expect.spec.cpu_millis = 1", "spec.cpu_millis\n        expected: 1\n        actual:   2000"),
        ("expect.spec.cpu_millis = '2000'", "expected: \"2000\""),
        ("expect.spec.pool = 'p'", "actual:   absent"),
        ("expect.reasons = [{ field = 'cpu' }, { field = 'cpu' }]", "an item with"),
        ("expect.reasons = []", "expected: []"),
        ("absent = ['kubernetes.pod_spec.containers.0.name']", "expected: absent"),
        ("absent = ['spec.acelerator']", "did you mean `accelerator`?"),
        ("absent = ['kubernetes.pod_spec.containers.resources.\"requests\"']", "expected: absent"),
        ("absent = ['ecs.run_task']", "another target"),
        ("expect.reasons = [{}]", "expects nothing"),
        ("refused = 'no'", "actual:   a decision"),
        ("", "expects nothing"),
        ("expect.spec = {}\nabsent = []\nrefused = ''", "expects nothing"),
        ("expects.spec.cpu_millis = 2000", "x.test.toml:5: unknown key `expects`"),
        ("step = 'b'\nrefused = 'no step'", "actual:   an error"),
        ("site.limits.cpu = 1\nrefused = 'another cause'", "above the site's limit"),
        ("site.limits.cpu = 1\nexpect.spec.cpu_millis = 2000", "this refusal"),
        ("settings.a = 1\nexpect.spec.cpu_millis = 2000", "names none"),
    ] {
        let report = run(&format!("\n[[case]]\nname = 'n'\n{REQUEST}\n{lines}"), None);
        assert!(!report.passed() && report.to_string().contains(says), "{lines}\n{report}");
    }
}

#[test]
fn a_crash_is_no_refusal_and_shows_the_place_and_the_log() {
    let report = run(
        &format!("policy = {:?}\n\n[[case]]\nname = 'n'\nrequest.run.tags.do = 'panic'\nrefused = 'crashed'", *PROBE),
        None,
    );
    let text = report.to_string();
    assert!(
        !report.passed()
            && ["x.test.toml:3)", "not a refusal", "the probe gives up"].iter().all(|part| text.contains(part)),
        "{text}"
    );
}

#[test]
fn finding_no_cases_fails() {
    let case = format!("[[case]]\nname = 'One'\n{REQUEST}\nexpect.spec.cpu_millis = 2000");
    assert!(run(&case, Some("one")).passed());
    assert!(!run(&case, Some("two")).passed() && !run("", None).passed());
    assert!(!harness::run([tempfile::tempdir().unwrap().path()], None).unwrap().passed());
    assert!(std::panic::catch_unwind(|| harness::assert_passes("no such folder")).is_err());
}

#[test]
fn junit_keeps_text_as_text() {
    let xml = run(&format!("[[case]]\nname = \"<a> & \\\"b\\\" \\u001b\"\n{REQUEST}\nrefused = ']]>'"), None).junit();
    assert!(
        xml.contains(r#"tests="1" skipped="0" failures="1""#)
            && xml.contains(r#"name="&lt;a&gt; &amp; &quot;b&quot; \u{1b}""#),
        "{xml}"
    );
    assert!(!xml.contains("]]>") && xml.contains("hw/cpu on op a"), "{xml}");
}

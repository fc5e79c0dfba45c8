use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Map, Value, json};
use tagfit::{Decision, Error, ErrorKind, Request, Resolver};

pub const GIB: u64 = 1 << 30;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn site(text: &str) -> Resolver {
    Resolver::from_toml(text, "").unwrap()
}

pub fn resolve(resolver: &Resolver, request: &Value) -> Result<Decision, Error> {
    resolver.resolve(&Request::from_value(request)?)
}

/// A request of one step.
pub fn tagged(tags: Value) -> Value {
    json!({"steps": [{"name": "a", "tags": tags}]})
}

/// The answer, or `None` for a refusal. Any other error fails the test.
#[track_caller]
pub fn unless_refused<T>(result: Result<T, Error>) -> Option<T> {
    match result {
        Ok(answer) => Some(answer),
        Err(error) if error.kind() == ErrorKind::Refused => None,
        Err(error) => panic!("{}: {error}", error.code()),
    }
}

/// Checks a property on the same generated inputs in every run, and shrinks one that fails.
#[track_caller]
pub fn for_all<S: Strategy>(cases: u32, inputs: S, property: impl Fn(S::Value)) {
    let config =
        ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() };
    let result = TestRunner::new(config).run(&inputs, |input| {
        property(input);
        Ok(())
    });
    if let Err(failure) = result {
        panic!("{failure}");
    }
}

/// A tag's key, the chance that it is set, and its possible values.
pub type TagChoice = (&'static str, f64, &'static [&'static str]);

pub fn tags_from(choices: &[TagChoice]) -> impl Strategy<Value = Value> + use<> {
    let mut tags = Vec::new();
    for &(key, chance, values) in choices {
        let tag = prop::sample::select(values).prop_map(move |value| (key.to_owned(), json!(value)));
        tags.push(prop::option::weighted(chance, tag));
    }
    tags.prop_map(|tags| Value::Object(tags.into_iter().flatten().collect::<Map<_, _>>()))
}

pub static PROBE: LazyLock<PathBuf> = LazyLock::new(|| guest("tests/guests/probe", "probe"));

/// Where guests are built. tests/run names the folder that its other suites use.
fn guest_target_dir() -> PathBuf {
    match std::env::var_os("TAGFIT_GUEST_TARGET_DIR") {
        Some(folder) => folder.into(),
        None => Path::new(env!("CARGO_TARGET_TMPDIR")).join("guests"),
    }
}

/// A command that finds the Rust toolchain with the wasm target.
pub fn with_guest_toolchain(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    if let Ok(bin) = std::env::var("TAGFIT_GUEST_RUST") {
        command.env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));
    }
    command.env("CARGO_TARGET_DIR", guest_target_dir()).env_remove("RUSTC");
    command
}

/// Builds a Rust policy, for the one wasm target that both rustup and conda-forge have.
pub fn guest(folder: &str, name: &str) -> PathBuf {
    let built = with_guest_toolchain("cargo")
        .args(["build", "--quiet", "--locked", "--release", "--target", "wasm32-unknown-unknown"])
        .env("CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_LINKER", "wasm-component-ld")
        .current_dir(root().join(folder))
        .status();
    assert!(built.unwrap().success(), "{folder} does not build; tests/run installs the wasm target");
    guest_target_dir().join(format!("wasm32-unknown-unknown/release/{name}.wasm"))
}

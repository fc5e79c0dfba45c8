use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use include_dir::{Dir, include_dir};
use serde_json::Value;

use super::{Kit, Project, read, tool, write};

static SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/embedded/guest-sdk/rust/src");
static TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/embedded/guest-sdk/rust/template");
/// Linked under another name, since `cargo package` leaves out a folder that has a `Cargo.toml`.
const MANIFEST: &str = include_str!("../../embedded/guest-sdk/rust/Cargo.toml.in");
const INSTALL: &str = "install Rust with rustup";
/// With the second there is no WASI, so `println!` goes nowhere. It is the only one that conda-forge has.
const TARGETS: [&str; 2] = ["wasm32-wasip2", "wasm32-unknown-unknown"];

pub(super) static KIT: Kit = Kit { mark: "Cargo.toml", template: &TEMPLATE, prepare, build };

fn prepare(project: &Project) -> Result<()> {
    write(&project.sdk("Cargo.toml"), MANIFEST.as_bytes())?;
    project.copy_sdk(&SOURCE, "src")
}

fn build(project: &Project) -> Result<Vec<u8>> {
    let mut installed = Vec::new();
    for target in TARGETS {
        let mut rustc = Command::new("rustc");
        rustc.args(["--print", "target-libdir", "--target", target]).current_dir(&project.folder);
        if tool::ask(&mut rustc, INSTALL)?.is_some_and(|folder| Path::new(&folder).is_dir()) {
            installed.push(target);
        }
    }
    let Some(target) = installed.first() else {
        bail!("Rust has no wasm target; run `rustup target add wasm32-wasip2`")
    };
    let cargo = || {
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--release", "--lib", "--target", target]).current_dir(&project.folder);
        cargo.env("CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_LINKER", "wasm-component-ld");
        cargo
    };
    tool::run(&format!("compiling with cargo for {target}"), &mut cargo(), INSTALL)?;
    // This second run compiles nothing. It only reports where the component is.
    let messages = tool::ask(cargo().arg("--message-format=json"), INSTALL)?.unwrap_or_default();
    let component = last_wasm_file(&messages)
        .context("cargo built no component; Cargo.toml needs `crate-type = [\"cdylib\"]` under `[lib]`")?;
    read(Path::new(&component))
}

/// The last `.wasm` file that cargo's JSON messages name.
fn last_wasm_file(messages: &str) -> Option<String> {
    let mut last = None;
    for line in messages.lines() {
        let Ok(message) = serde_json::from_str::<Value>(line) else { continue };
        let Some(Value::Array(names)) = message.get("filenames") else { continue };
        if let Some(name) = names.iter().filter_map(Value::as_str).rfind(|name| name.ends_with(".wasm")) {
            last = Some(name.to_owned());
        }
    }
    last
}

//! C: clang compiles the policy's files with the SDK's, and tagfit makes the component.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::{Kit, Project, SDK_FOLDER, component, files, read, tool};

static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/embedded/guest-sdk/c/sdk");
static TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/embedded/guest-sdk/c/template");
const INSTALL: &str = "on Debian, run `apt-get install clang lld wasi-libc libclang-rt-dev-wasm32`; \
                       elsewhere, unpack wasi-sdk and set WASI_SDK_PATH";
const FLAGS: &[&str] = &[
    "-O2",
    "-Wall",
    "-Werror=implicit-function-declaration",
    "-Werror=incompatible-pointer-types",
    "-Werror=return-type",
    "-mexec-model=reactor",
    // Address 0 is readable, so a NULL pointer would otherwise give a wrong decision and no crash.
    "-fsanitize=null",
    "-fno-sanitize-recover=null",
    // With the stack first, an overflow traps instead of overwriting data.
    "-Wl,--stack-first,-z,stack-size=262144,--strip-debug",
];

pub(super) static KIT: Kit = Kit { mark: "policy.c", template: &TEMPLATE, prepare, build };

fn prepare(project: &Project) -> Result<()> {
    let options = wit_bindgen_c::Opts { no_object_file: true, ..Default::default() };
    component::bindings(options.build(), &project.sdk("bindings"))?;
    project.copy_sdk(&SDK, "")
}

fn build(project: &Project) -> Result<Vec<u8>> {
    let module = project.sdk("core.wasm");
    let mut clang = compiler()?;
    clang.args(FLAGS).args(["-I", SDK_FOLDER]).arg(format!("-DTAGFIT_FOLDER_NAME=\"{}\"", project.name));
    clang.args(sources(project)?).arg("-o").arg(&module);
    tool::run("compiling with clang", clang.current_dir(&project.folder), INSTALL)?;
    component::wrap(read(&module)?)
}

/// `$CC`, which may have arguments, or else wasi-sdk's clang, or else the one on PATH.
fn compiler() -> Result<Command> {
    // The compiler runs in the project's folder, so relative paths are resolved first.
    let sdk = match env::var_os("WASI_SDK_PATH") {
        Some(path) if !path.is_empty() => Some(std::path::absolute(path)?),
        _ => None,
    };
    let chosen = env::var("CC").unwrap_or_default();
    let mut words = chosen.split_whitespace();
    let mut command = Command::new(match (words.next(), &sdk) {
        (Some(program), _) if Path::new(program).components().count() > 1 => std::path::absolute(program)?,
        (Some(program), _) => program.into(),
        (None, Some(sdk)) => sdk.join("bin/clang"),
        (None, None) => "clang".into(),
    });
    command.args(words);
    let sysroot = sdk.map(|sdk| sdk.join("share/wasi-sysroot"));
    // The target was renamed, and a sysroot may know it by only one name.
    let renamed = sysroot.as_deref().unwrap_or(Path::new("/usr")).join("lib/wasm32-wasip1").is_dir();
    if !chosen.contains("--target") {
        command.arg(if renamed { "--target=wasm32-wasip1" } else { "--target=wasm32-wasi" });
    }
    if let Some(sysroot) = sysroot {
        command.arg("--sysroot").arg(sysroot);
    }
    Ok(command)
}

/// The author's `.c` files and the SDK's, relative and sorted so that a build is the same in any folder.
fn sources(project: &Project) -> Result<Vec<PathBuf>> {
    let entries = project.folder.read_dir().with_context(|| format!("cannot read {}", project.folder.display()))?;
    let names = entries.flatten().filter(|entry| entry.path().is_file()).map(|entry| entry.file_name());
    let own = names.filter(|name| !name.as_encoded_bytes().starts_with(b".")).map(|name| Path::new(".").join(name));
    let sdk = files(&SDK).into_iter().map(|(path, _)| Path::new(SDK_FOLDER).join(path));
    let mut sources: Vec<_> = own.chain(sdk).filter(|path| path.extension().is_some_and(|end| end == "c")).collect();
    sources.sort();
    Ok(sources)
}

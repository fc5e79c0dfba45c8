"""Building policies outside the checkout."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LANGUAGES = ["rust", "python", "typescript", "go", "c"]


def run(tagfit, *args, **options) -> subprocess.CompletedProcess:
    """With no time limit, as a build may install a toolchain's packages."""
    return subprocess.run([tagfit.binary, *map(str, args)], capture_output=True, text=True, check=False, **options)


def build(tagfit, folder: Path) -> Path:
    manifest = folder / "Cargo.toml"
    if manifest.exists():
        # A copy is outside the guests' workspace, and uses the SDK that `tagfit build` writes beside it.
        text = re.sub(r'path = "[./]+(policies/)?sdk"', 'path = "tagfit-sdk"', manifest.read_text())
        manifest.write_text(re.sub(r"^workspace = .*\n", "", text, flags=re.M))
    done = run(tagfit, "build", folder)
    assert done.returncode == 0, done.stderr
    return folder / "policy.wasm"

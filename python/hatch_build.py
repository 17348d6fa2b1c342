"""Puts the module, bsprun and the MPI library in the wheel, and their source in the sdist.

With SUPERSTEP_BUILT=FOLDER, the wheel takes what cargo has already built there.
"""

import os
import shutil
import subprocess
import sysconfig
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Beside the members of the workspace. Cargo wants all files that a manifest names.
ROOT_FILES = ["Cargo.toml", "Cargo.lock", "LICENSE-APACHE", "LICENSE-MIT", "README.md"]
ROOT_FILES += [".cargo", "src", "bench/runtime.rs", "bench/calls.rs"]


class CargoHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        workspace = root / "rust" if (root / "rust").is_dir() else root.parent
        if self.target_name == "sdist":
            build_data["force_include"].update(sources(workspace))
            return
        built = Path(os.environ.get("SUPERSTEP_BUILT") or build(workspace))
        platform = sysconfig.get_platform().replace("-", "_")
        build_data.update(pure_python=False, tag=f"cp311-abi3-{platform}")
        module = {str(built / "libsuperstep_python.so"): "superstep/_native.abi3.so"}
        build_data["force_include"].update(module)
        build_data["shared_scripts"][str(built / "bsprun")] = "bsprun"
        # This is where bsprun looks, from its own folder.
        build_data["shared_data"][str(built / "libmpi.so")] = "lib/superstep/lib/libmpi.so.12"


def sources(workspace: Path) -> dict[str, str]:
    members = tomllib.loads((workspace / "Cargo.toml").read_text())["workspace"]["members"]
    folders = [name for name in members if name != "python" and name.split("/")[0] != "mpi"]
    names = [*ROOT_FILES, *folders, "mpi", "python/Cargo.toml", "python/src"]
    return {str(workspace / name): f"rust/{name}" for name in names}


def build(workspace: Path) -> Path:
    if shutil.which("cargo") is None:
        raise SystemExit("building superstep needs Rust: see https://rustup.rs, or install a wheel")
    target = Path(os.environ.get("CARGO_TARGET_DIR", workspace / "target")).absolute()
    command = ["cargo", "build", "--release", "--locked", "--target-dir", str(target)]
    subprocess.run([*command, "--workspace", "--lib", "--bin=bsprun"], cwd=workspace, check=True)
    return target / "release"

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent


class Jobs:
    """Runs programs in a folder of their own, with only this environment's commands on PATH."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, command, source=None):
        if source is not None:
            (self.folder / "job.py").write_text(textwrap.dedent(source).lstrip("\n"))
        words = command.replace("bsprun", "bsprun --timeout 100s").split()
        if words[0] == "bsprun" and "-platform" not in words:
            words.insert(1, "--loopback")
        return subprocess.Popen(
            words,
            cwd=self.folder,
            env={**os.environ, "PATH": f"{BIN}:/usr/bin:/bin", "GLOO_SOCKET_IFNAME": "lo"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, command, source=None, status=0):
        process = self.start(command, source)
        stdout, stderr = process.communicate(timeout=150)
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(command, status, stdout, stderr)

    def example(self, name):
        return (Path(__file__).parents[1] / "examples" / name).read_text()


@pytest.fixture
def jobs(tmp_path):
    return Jobs(tmp_path)

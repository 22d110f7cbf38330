"""Environments under `.cache/` for the peers that cannot run on our Python."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def python_with(name, version, requirements, excluded=()):
    """The interpreter of an environment that has `requirements`, less the dependencies `excluded`."""
    folder = ROOT / ".cache" / name
    python, installed = folder / "bin" / "python", folder / "installed"
    wanted = repr((version, requirements))
    if not installed.exists() or installed.read_text() != wanted:
        uv = ROOT / ".venv" / "bin" / "uv"
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", version, folder], check=True)
        (excludes := folder / "excluded.txt").write_text("\n".join(excluded))
        install = [uv, "pip", "install", "--quiet", "--python", python, "--excludes", excludes]
        subprocess.run([*install, *requirements], check=True)
        installed.write_text(wanted)
    return python

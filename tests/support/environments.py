"""Fresh Python environments, for what cannot share the one that runs the tests."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.needs import need

ROOT = Path(__file__).parents[2]
PINS = ROOT / "constraints.txt"
# Without bytecode, each process in a new environment would compile MLflow and pandas again.
UNSET = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")


def run(*command, cwd=ROOT, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in UNSET} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments, UV_BUILD_CONSTRAINT=str(PINS))


def this_clone(extras):
    """As a requirement. It is editable, since uv would keep an earlier build of the folder."""
    return f"--editable {ROOT.as_uri()}[{extras}]"


def new_environment(folder, *requirements, python=None, prefer_pins=True):
    """Install the requirements on this Python or on the version given, and return the new interpreter.

    Every other package keeps its pin wherever the requirements allow it, so that a new release changes nothing here.
    """
    program = shutil.which(f"python{python}") if python else sys.executable
    works = program and subprocess.run([program, "--version"], capture_output=True).returncode == 0
    need(works, f"python{python} is not on PATH")
    venv, wanted, resolved = folder / "venv", folder / "requirements.in", folder / "requirements.txt"
    uv("venv", "--python", program, venv)
    wanted.write_text("\n".join(map(str, requirements)))
    resolved.write_text(PINS.read_text() if prefer_pins else "")  # uv prefers the versions that its output has
    uv("pip", "compile", "--python", venv, wanted, "--output-file", resolved)
    uv("pip", "install", "--python", venv, "--requirement", resolved)
    return venv / "bin/python"

"""Running the examples of a page."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page, *kinds):
    """The kind and the content of each fenced block of those kinds."""
    fenced = re.findall(r"^```(.*?)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(kind, code) for kind, code in fenced if kind in kinds]


def run_examples(page):
    """Run the ```python and ```sh blocks in order, in the current folder. Gives what the commands printed."""
    namespace, printed = {"__name__": "example"}, ""
    for language, code in blocks(page, "python", "sh"):
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
            continue
        env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(["bash", "-euo", "pipefail", "-c", code], capture_output=True, text=True, env=env)
        assert done.returncode == 0, code + done.stdout + done.stderr
        printed += done.stdout
    return printed


def assert_shown(page, printed):
    """Each ```text block of the page was printed, apart from spacing and from what "..." leaves out."""
    for _, shown in blocks(page, "text"):
        pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("..."))
        assert re.search(".*".join(pieces), " ".join(printed.split())), f"Shown:\n{shown}\nPrinted:\n{printed}"

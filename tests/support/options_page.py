"""The reference of all options, made from their declarations. Run this module to write it anew."""

from pathlib import Path

from aheadscore.options import Options, options_by_purpose

PAGE = Path(__file__).parents[2] / "docs" / "options.md"
INTRODUCTION = """\
<!-- Written by `python -m tests.support.options_page` from aheadscore/options.py. Edit that file, not this one. -->
# Options

Most tables need no options, and when one does, the error says which. Each has one name everywhere: as a keyword, as a
key of `evaluator_config`, under `options:` in the daily config, and [as a flag](command.md#options-as-flags). Defaults
are in brackets.
"""


def options_page():
    sections = [INTRODUCTION]
    for purpose, names in options_by_purpose().items():
        rows = "".join(f"| `{name}` | {Options.model_fields[name].description} |\n" for name in names)
        sections.append(f"## {purpose}\n\n| Option | Meaning |\n|---|---|\n{rows}")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(options_page(), encoding="utf-8")

"""A YAML file that remembers the line of each key, for messages."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from aheadscore.errors import InputError, did_you_mean
from aheadscore.options import Options

Place = tuple[str, ...]

MOST_VALUES = 100_000
COMMAND_KEYS = {
    *("metric", "baseline", "champion_col", "challenger_col", "require", "margin", "allow", "max_skipped", "since"),
    *("horizon", "origins", "stride", "known", "refit", "window", "lags", "env_manager"),
}

_TEXT, _BOOLEAN, _INTEGER, _TIME, _MERGE = (
    f"tag:yaml.org,2002:{name}" for name in ("str", "bool", "int", "timestamp", "merge")
)
_QUOTE = "put quotes around a name or path that starts with"


@dataclass(frozen=True)
class Document:
    path: Path
    data: dict[str, Any]
    lines: dict[Place, int]

    @classmethod
    def read(cls, path: str | Path) -> Document:
        document = cls(Path(path).absolute(), {}, {})
        try:
            content = document.path.read_bytes()
            loader = yaml.SafeLoader(content)
            root = loader.get_single_node()
            if not isinstance(root, yaml.MappingNode):
                raise InputError(f"{path} holds no settings. Write each as a line of name: value.")
            document._index(root, (), count(1))
            document.data.update(loader.construct_document(root))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except yaml.MarkedYAMLError as error:  # its own message quotes the line, which may hold a password
            raise InputError(f"{path}, {_explain(error, content)}") from None
        except yaml.YAMLError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except RecursionError:
            raise InputError(f"{path} is nested too deeply. Does an alias stand inside its own anchor?") from None
        return document

    def fault(self, keys: Sequence[object], problem: str) -> InputError:
        """An error that names the line and the path of a key, or of the nearest one above it that is in the file."""
        place = tuple(map(str, keys))
        line = next((self.lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in self.lines), 1)
        stop = "" if problem.endswith((".", "?")) else "."
        return InputError(f"{self.path}, line {line} ({'.'.join(place)}): {problem}{stop}")

    def _index(self, node: yaml.Node, place: Place, seen: Iterator[int]) -> None:
        """Note each key's line, refuse repeated keys, and keep as text what YAML would turn into something else."""
        if next(seen) > MOST_VALUES:
            raise InputError(f"{self.path} holds over {MOST_VALUES:,} values with its aliases spelled out. Use fewer.")
        if isinstance(node, yaml.ScalarNode):
            if _is_misread(node):
                node.tag = _TEXT
        elif isinstance(node, yaml.SequenceNode):
            for position, value in enumerate(node.value):
                self._index(value, (*place, str(position)), seen)
        else:
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise self.fault(place, f"{_QUOTE} {{ or [")
                here = (*place, key.value)
                repeated = self.lines.get(here)
                self.lines[here] = key.start_mark.line + 1
                if repeated:
                    raise self.fault(here, f"this key is already on line {repeated}; keep one of them")
                if key.tag != _MERGE:  # a model may be named 007
                    key.tag = _TEXT
                self._index(value, here, seen)


def options_in(document: Document) -> dict[str, Any]:
    """The options in a file of options, without its keys for some commands only."""
    known = [*Options.model_fields, *COMMAND_KEYS]
    for key in (key for key in document.data if key not in known):
        raise document.fault([key], f"there is no option {key!r}.{did_you_mean(key, known)}")
    return {key: value for key, value in document.data.items() if key in Options.model_fields}


def _is_misread(node: yaml.ScalarNode) -> bool:
    """`positive: yes` is a label, `store: 010` is an id and not 8, and `12:30` is not 750."""
    if node.tag == _BOOLEAN:
        return node.value.lower() not in ("true", "false")
    if node.tag == _TIME:
        with suppress(ValueError):
            return not yaml.SafeLoader("").construct_yaml_timestamp(node)
        return True  # a day that does not exist, which is refused where it is used
    return node.tag == _INTEGER and bool(re.match(r"0\w|.*:", node.value))


def _explain(error: yaml.MarkedYAMLError, content: bytes) -> str:
    """The line and the problem, with the fix if the line shows which one would work."""
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    lines = content.decode(errors="replace").splitlines()
    at = marks[0].line if marks else 0
    text = "".join(lines[at : at + 1])
    if "\t" in text and "\\t" in str(error.problem):
        return f"line {at + 1}: YAML does not take a tab here. Replace the tabs with spaces."
    if odd := [number for number, line in enumerate(lines[: at + 1], 1) if re.search(r"(^\s*|:)\u00a0", line)]:
        return f"line {odd[0]}: YAML does not take a no-break space here. Type the spaces again."
    if "escape" in str(error.problem) or "escape" in str(error.context):
        return f"line {at + 1}: between double quotes a backslash is special. Use single quotes."
    if special := re.search(r"(?:^\s*|[:,\[-]\s+|[\[{])([*@%]|\{(?=\w+\}))", text):
        return f"line {at + 1}: {_QUOTE} {special[1]}."
    return f"line {at + 1}: {error.problem}."

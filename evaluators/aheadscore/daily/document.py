"""A YAML file that remembers the line of each key, for messages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from aheadscore.errors import InputError

Place = tuple[str, ...]

_TEXT, _BOOLEAN, _MERGE = (f"tag:yaml.org,2002:{name}" for name in ("str", "bool", "merge"))


@dataclass(frozen=True)
class Document:
    path: Path
    data: dict[str, Any]
    lines: dict[Place, int]

    @classmethod
    def read(cls, path: str | Path) -> Document:
        document = cls(Path(path).absolute(), {}, {})
        try:
            loader = yaml.SafeLoader(document.path.read_bytes())
            root = loader.get_single_node()
            if not isinstance(root, yaml.MappingNode):
                raise InputError(f"{path} holds no settings. A config needs at least `models:`.")
            document._index(root, ())
            document.data.update(loader.construct_document(root))
        except OSError as error:
            raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
        except yaml.MarkedYAMLError as error:  # its own message quotes the line, which may hold a password
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(
                f"{path}, line {line}: {error.problem}. Put quotes around a name or path that starts with * or {{."
            ) from None
        except yaml.YAMLError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        return document

    def fault(self, keys: Sequence[object], problem: str) -> InputError:
        """An error that names the line and the path of a key, or of the nearest one above it that is in the file."""
        place = tuple(map(str, keys))
        line = next((self.lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in self.lines), 1)
        stop = "" if problem.endswith((".", "?")) else "."
        return InputError(f"{self.path}, line {line} ({'.'.join(place)}): {problem}{stop}")

    def _index(self, node: yaml.Node, place: Place) -> None:
        """Note each key's line, refuse repeated keys, and keep as text what YAML would turn into something else."""
        if isinstance(node, yaml.ScalarNode):
            if node.tag == _BOOLEAN and node.value.lower() not in ("true", "false"):  # `positive: yes` is a label
                node.tag = _TEXT
        elif isinstance(node, yaml.SequenceNode):
            for position, value in enumerate(node.value):
                self._index(value, (*place, str(position)))
        else:
            for key, value in node.value:
                here = (*place, str(key.value))
                repeated = self.lines.get(here)
                self.lines[here] = key.start_mark.line + 1
                if repeated:
                    raise self.fault(here, f"this key is already on line {repeated}; keep one of them")
                if key.tag != _MERGE and isinstance(key, yaml.ScalarNode):  # a model may be named 007
                    key.tag = _TEXT
                self._index(value, here)

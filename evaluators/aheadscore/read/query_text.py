"""The little that has to be known of a user's SQL to run it inside a query of ours."""

from __future__ import annotations

import re
from collections.abc import Collection

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$"""
_NOT_CODE = re.compile(f"(?P<comment>{_COMMENT})|{_QUOTED}", re.DOTALL)
_MARK = re.compile(r"(?<![:\w$\\]):([\w$]+)(?![\w$])(:?)")
_NAME_PART = re.compile(r'"([^"]+)"|`([^`]+)`|\[([^\]]+)\]|([^.]+)')


def _code(query: str) -> str:
    """The query at its own length, with comments as spaces and quoted text as question marks."""
    return _NOT_CODE.sub(lambda found: (" " if found["comment"] else "?") * len(found[0]), query)


def _outermost(query: str) -> str:
    code, changes = _code(query), 1
    while changes:
        code, changes = re.subn(r"\([^()]*\)", " ", code)
    return code


def is_ordered(query: str) -> bool:
    return bool(re.search(r"(?i)\border\s+by\b", _outermost(query)))


def starts_with_cte(query: str) -> bool:
    return bool(re.match(r"(?i)[\s;]*with\b", _code(query)))


def prepared(query: str, params: Collection[str]) -> str:
    """The query without its closing semicolon and comments, in which SQLAlchemy binds the `params` and nothing else."""
    code = _code(query)

    def mark(found: re.Match[str]) -> str:
        name, cast = found.groups()
        if name in params and code[found.start()] == ":":
            return f"(:{name}):" if cast else found[0]  # SQLAlchemy would not see the mark in `:model::text`
        return found[0] if cast else f"\\{found[0]}"

    return _MARK.sub(mark, query[: len(code.rstrip("; \t\r\n"))])


def name_parts(name: str) -> list[tuple[str, bool]]:
    """The parts of `catalog.schema.table`, each with whether the user put it in quotes."""
    return [("".join(part.groups("")), part[4] is None) for part in _NAME_PART.finditer(name)]

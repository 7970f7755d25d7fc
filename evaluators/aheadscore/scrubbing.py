"""Making text safe to show: in a message, a log, a param or a page."""

from __future__ import annotations

import os
import re

HIDDEN = "***"

_SECRET_VARIABLES = (
    *("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD", "DATABRICKS_TOKEN", "DATABRICKS_CLIENT_SECRET"),
    *("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
)
_LINK_KEYS = {"o", "workspace", "workflowType", "compareRunsMode"}  # the queries that links to MLflow need

SECRET_NAME = r"(?i:pass(?:word|wd|phrase)|pwd|secret|token|signature|credential|(?:api|access|account|private)_?key)"
"""Part of the name of a setting whose value must not be shown."""

_LOGIN = re.compile(
    r"""(?<=://) [^/\s:@\[]* : (?!\d+\b|/) [^@\n]* @ (?:[^\s?]*@)?  # no port follows, so a password, spaces and all
      | (?<=://) [^/\s:\[]* : [^\s?]* @                             # a password that starts as a port would
      | (?<=://) [^/\s?]* @                                         # a user or a token alone
      | (?<![^\s'"(=]) [A-Za-z_][\w.-]* : (?!\\) [^\s/]+ @ (?=[\w-]+[.:/]\w)  # user:password@host/..., no scheme""",
    re.VERBOSE,
)
_QUERY = re.compile(r"""(?<=[\w/*])\?([\w%.-]+=[^\s'"]*?|[\w%.~-]{16,})(?=[.,:;)]*(?:[\s'"]|$))""")
_SESSION = re.compile(r"""(https?://[^\s;'"]*)(?:;[\w.-]+=[^\s;/?#'":,]*)+""")  # as in /data.csv;jsessionid=1A2B
_SETTING = re.compile(
    rf"""({SECRET_NAME}\w*(?:\s*=\s*|['"]:\s*(?=['"]))|\bBearer\s)(?:\{{[^}}]*\}}|'[^']*'|"[^"]*"|[^\s;&'"]+)"""
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def scrub(text: object, *secrets: object) -> str:
    """The text without secrets, and with the codes that would steer a terminal spelled out.

    A URL loses its user, its password and its query, which may be a signature, so a link to a server still works.
    Settings such as `password=x`, the `secrets` given and MLflow's own credentials become `***`.
    """
    shown = _QUERY.sub(_harmless_query, _LOGIN.sub("", str(text)))
    shown = _SETTING.sub(rf"\1{HIDDEN}", _SESSION.sub(r"\1", shown))
    known = {str(secret) for secret in (*secrets, *map(os.environ.get, _SECRET_VARIABLES)) if secret}
    for secret in sorted(known, key=len, reverse=True):
        shown = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", HIDDEN, shown)
    return printable(shown)


def printable(text: object) -> str:
    """Text that holds no secret, such as a series' id, with the codes that would steer a terminal spelled out."""
    return _CONTROL.sub(lambda code: ascii(code[0])[1:-1], str(text))


def _harmless_query(query: re.Match[str]) -> str:
    keys = {pair.partition("=")[0] for pair in query[1].split("&")}
    return query[0] if keys <= _LINK_KEYS else ""

"""What the commands that read tables share: a flag for every option, and a way to name SQL tables."""

import ast
import functools
import inspect
import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

import aheadscore
from aheadscore.document import COMMAND_KEYS, Document, options_in
from aheadscore.errors import InputError, Question
from aheadscore.options import Options, parse_options

Actuals = Annotated[
    str | None, typer.Option(metavar="TABLE", help="A table of series, time and actual: history, outcomes or both.")
]
Loss = Annotated[
    str | None,
    typer.Option(
        "--metric",
        metavar="LOSS",
        help="Any mean or ratio of a row loss, such as rmse, wape or pinball. The default is mae, or brier.",
    ),
]
Connection = Annotated[
    str | None,
    typer.Option(
        metavar="VARIABLE",
        help="The environment variable that holds a database URL. A table can then be sql:NAME or 'sql:SELECT ...'.",
    ),
]


_LITERAL = r"""\{[^{}]*\}|\[[^\[\]]*\]|'[^']*'|"[^"]*"|-?\d+(?:\.\d+)?"""


def table_of(argument: str | None, connection: str | None) -> Any:
    """The table that an argument names: a path, or with `sql:` before it a database table or query."""
    if argument is None or not argument.startswith("sql:"):
        return argument
    url = os.environ.get(connection or "")
    if not url:  # the value is not repeated: it may be the URL itself
        raise InputError(
            "An sql: table needs --connection with the name of an environment variable that is set to the "
            "database's URL, such as --connection WAREHOUSE_URL."
        )
    text = argument.removeprefix("sql:").strip()
    is_query = re.search(r"\bselect\s", text, re.IGNORECASE)
    return aheadscore.sql(url, query=text) if is_query else aheadscore.sql(url, table=text)


def typed(text: str) -> bool | int | str:
    """A value as a table would hold it: `1` is a number and `true` a boolean."""
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _items(texts: list[str]) -> list[str]:
    return [item.strip() for text in texts for item in text.split(",") if item.strip()]


def pairs(texts: list[str]) -> dict[str, str]:
    split = [item.partition("=") for item in _items(texts)]
    if not all(equals for _, equals, _ in split):
        raise InputError(f"{','.join(texts)!r} is not a list of KEY=VALUE pairs.")
    return {key.strip(): value.strip() for key, _, value in split}


def _where(texts: list[str]) -> dict[str, list[str]]:
    """`a=1,2` keeps two values of a, and `a=1,b=2` one of each. A value with a comma stands in double quotes."""
    kept: dict[str, list[str]] = {}
    for text in texts:
        values = None
        for item in re.findall(r'(?:"[^"]*"|[^,])+', text) or [text]:
            if named := re.fullmatch(r'([^="]+)=(.*)', item, re.DOTALL):
                values, item = kept.setdefault(named[1].strip(), []), named[2]
            if values is None:
                raise InputError(f"--where {text!r} names no column. Write COLUMN=VALUE, such as target=load.")
            values.append(re.sub(r'^"(.*)"$', r"\1", item.strip()))
    return kept


def _levels(texts: list[str]) -> Any:
    """Levels by name, or as the library's list of lists."""
    try:
        return json.loads(texts[0]) if len(texts) == 1 and texts[0].startswith("[") else _items(texts)
    except ValueError:
        raise InputError(f"--hierarchy {texts[0]!r} is not a list of levels, such as total,store,store/item.") from None


def _bins(text: str) -> Any:
    return _items([text]) if "," in text else typed(text)


# The options that are more than plain text: what --help shows, the flag's type, and how its value is read.
_FORMS: dict[str, tuple[str, Any, Callable[[Any], Any]]] = {
    "series_col": ("NAME,...", list[str], _items),
    "time_col": ("NAME,...", list[str], _items),
    "forecast_col": ("NAME,...", list[str], _items),
    "ignore_cols": ("NAME,...", list[str], _items),
    "by": ("NAME,...", list[str], _items),
    "hierarchy": ("LEVEL,...", list[str], _levels),
    "where": ("NAME=VALUE,...", list[str], _where),
    "missing_values": ("TEXT,...", list[str], _items),
    "step_cols": ("PATTERN", str, str),
    "metrics": ("NAME,...", list[str], _items),
    "quantile_cols": ("0.1=NAME,...", list[str], pairs),
    "sample_values": ("CODE=SAMPLE,...", list[str], pairs),
    "bins": ("24|1,6,24|calendar", str, _bins),
    "freq": ("FREQ", str, typed),
    "positive": ("LABEL", str, typed),
    "train_end": ("TIME", str, typed),
}


def _form(option: str) -> tuple[str, Any, Callable[[Any], Any]]:
    kind = Options.model_fields[option].annotation
    choices = [word for each in (kind, *get_args(kind)) if get_origin(each) is Literal for word in get_args(each)]
    return _FORMS.get(option, ("|".join(choices) or ("NAME" if option.endswith("_col") else "VALUE"), str, str))


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def as_flags(options: Mapping[str, Any]) -> str:
    """Options as they are typed in a shell. A value that starts with a dash is joined to its flag."""
    spelled = {_flag(name): _spelled(value) for name, value in options.items()}
    return " ".join(
        f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}" for flag, text in spelled.items()
    )


def flags_for(message: str) -> list[str]:
    """The options that a message advises, as they are typed in a shell: `where={'a': 1}` is `--where a=1`."""
    advised = re.finditer(rf"\b(known|lags|refit|{'|'.join(Options.model_fields)})=({_LITERAL})?", message)
    return list(dict.fromkeys(_flag(found[1]) + _as_argument(found[2]) for found in advised))


def _as_argument(literal: str | None) -> str:
    try:
        return f" {shlex.quote(_spelled(ast.literal_eval(literal or '')))}"
    except (SyntaxError, ValueError):  # no value is given, or it has gaps for the user to fill
        return ""


def _spelled(value: object, in_pair: bool = False) -> str:
    if value is ...:
        raise ValueError
    if isinstance(value, dict):
        return ",".join(f"{key}={_spelled(item, in_pair=True)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(_spelled(item, in_pair) for item in value)
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return f'"{value}"' if in_pair and re.search("[,=]", str(value)) else str(value)


def _parameter(option: str) -> inspect.Parameter:
    metavar, kind, _ = _form(option)
    field = Options.model_fields[option]
    flag = typer.Option(_flag(option), metavar=metavar, help=field.description, rich_help_panel=field.title)
    annotation = Annotated[kind | None, flag]  # type: ignore[valid-type]
    return inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _read_options_file(context: typer.Context, path: Path | None) -> Path | None:
    """The file's keys for this command's other flags become their defaults."""
    try:
        document = path and Document.read(path)
        context.meta["options"] = options_in(document) if document else {}
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
    own = {key: value for key, value in document.data.items() if key in COMMAND_KEYS} if document else {}
    context.default_map = {key: _spelled(value) if isinstance(value, dict) else value for key, value in own.items()}
    return path


OptionsFile = Annotated[
    Path | None,
    typer.Option(
        "--options",
        metavar="FILE",
        help="Options as YAML. A flag wins over it.",
        is_eager=True,
        callback=_read_options_file,
    ),
]


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `options` parameter by a flag for each option. It receives those given, as a checked dict."""

    @functools.wraps(command)
    def run(context: typer.Context, options_file: Path | None, **arguments: Any) -> None:
        flags = {option: arguments.pop(option) for option in Options.model_fields}
        try:
            given = {option: _form(option)[2](text) for option, text in flags.items() if text not in (None, [])}
            parse_options(options := context.meta["options"] | given)
            command(**arguments, options=options)
        except InputError as error:
            raise _for_a_shell(error, context.obj) from None

    own = [each for each in inspect.signature(command, eval_str=True).parameters.values() if each.name != "options"]
    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
    file = inspect.Parameter("options_file", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=OptionsFile)
    parameters = [*own, context, file, *map(_parameter, Options.model_fields)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _for_a_shell(error: InputError, arguments: Sequence[str]) -> InputError:
    """The error with its options as flags. A question ends in the whole command."""
    if isinstance(error, Question):
        whole = f"\nThe whole command:\n  aheadscore {shlex.join(arguments)} {as_flags(error.proposal or {})}"
        return InputError(error.text(as_flags) + (whole if error.proposal else ""))
    if named := flags_for(str(error)):
        error.add_note(f"On the command line, {'use' if len(named) == 1 else 'these are'} {', '.join(named)}.")
    return error

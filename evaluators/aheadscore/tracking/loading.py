"""A model held open for calls, in this process or in an environment of its own."""

from __future__ import annotations

import json
import shlex
import shutil
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd

from aheadscore.errors import InputError, listing
from aheadscore.tracking import calls, private
from aheadscore.tracking.calls import worker
from aheadscore.tracking.calls.adapter import Adapter
from aheadscore.tracking.calls.pyfunc import Unfit

ENV_MANAGERS = ("local", "uv", "virtualenv", "conda")
_ESTIMATORS = {"sklearn", "xgboost", "lightgbm", "catboost"}
_FORECASTERS = {"statsmodels", "pmdarima", "sktime", "mlforecast"}
_START = "import sys; sys.path.append(sys.argv[2]); from aheadscore_calls.worker import serve; serve(*sys.argv[1:])"


class OpenModel:
    def __init__(self, model: Any, metadata: Any) -> None:
        """`metadata` is the content of an MLflow model's MLmodel file."""
        self._model, self.metadata = model, metadata

    def ask(self, call: Callable[..., Any], *table: Any, **arguments: Any) -> Any:
        """Run one of the functions in `calls` where the model is. An adapter that it gives takes the model's place."""
        try:
            return self._run(call, *table, **arguments)
        except Unfit as fault:
            raise InputError(fault) from None

    def _run(self, call: Callable[..., Any], *table: Any, **arguments: Any) -> Any:
        result = call(self._model, *table, **arguments)
        if isinstance(result, Adapter):
            self._model, result = result, None
        return result


class _InOwnEnvironment(OpenModel):
    def __init__(self, process: subprocess.Popen[str], metadata: Any, folder: Path) -> None:
        self._process, self.metadata, self._folder = process, metadata, folder

    def _run(self, call: Callable[..., Any], *table: Any, **arguments: Any) -> Any:
        for number, one in enumerate(table):
            pd.DataFrame(one).to_parquet(self._folder / worker.TABLE.format(number))
        module = call.__module__.rpartition(".")[2]
        reply = self._exchange({"module": module, "name": call.__name__, "tables": len(table), "arguments": arguments})
        if "unfit" in reply:
            raise Unfit(reply["unfit"])
        if "failure" in reply:
            raise RuntimeError(f"In the model's own environment:\n{reply['failure']}")
        return reply["value"] if "value" in reply else pd.read_parquet(self._folder / worker.TABLE.format(0))

    def _exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):  # what the process printed says why it ended
            print(json.dumps(request), file=self._process.stdin, flush=True)
        printed: deque[str] = deque(maxlen=30)
        for line in self._process.stdout:
            if line.startswith(worker.REPLY):
                return json.loads(line.removeprefix(worker.REPLY))
            printed.append(line)
        raise RuntimeError(f"The model's own process ended. Its last output was:\n{''.join(printed)}")


@contextmanager
def open_model(model: Any, env_manager: str = "local", classifying: bool = False) -> Iterator[OpenModel]:
    """`model` is a URI, a path or a model that is loaded already. MLflow is imported only for the first two."""
    if env_manager not in ENV_MANAGERS:
        raise InputError(f"env_manager={env_manager!r} is not valid: use one of {listing(ENV_MANAGERS)}.")
    if private.is_served(model):
        uri = _uri_to_run_again(model.metadata, classifying)
        if uri is None:
            served = SimpleNamespace(metadata=model.metadata, predict=partial(private.invoke_served, model))
            yield OpenModel(served, model.metadata)
            return
        model, env_manager = uri, model.env_manager
    if not isinstance(model, str | PathLike):
        if env_manager != "local":
            raise InputError(f"env_manager={env_manager!r} needs a model's URI. This model is loaded already.")
        yield OpenModel(model, getattr(model, "metadata", None))
        return

    with ExitStack() as held:
        yield _load(fspath(model), env_manager, held)


def _load(uri: str, env_manager: str, held: ExitStack) -> OpenModel:
    import mlflow

    folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
    (files := folder / "model").mkdir()
    try:
        if env_manager == "local":
            loaded = mlflow.pyfunc.load_model(uri, dst_path=str(files))
            return OpenModel(loaded, loaded.metadata)
        path = mlflow.artifacts.download_artifacts(uri, dst_path=str(files))
        metadata = mlflow.models.Model.load(path)
    except mlflow.MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        if darts := _darts_model(uri, files):
            return darts
        raise InputError(f"There is no model at {uri}. {error.message}") from None
    return _InOwnEnvironment(held.enter_context(_worker(path, env_manager, folder)), metadata, folder)


def _darts_model(uri: str, files: Path) -> OpenModel | None:
    """The model, if MLflow could not load it because it has Darts' flavour, which comes with no pyfunc."""
    import mlflow

    for described in [*files.rglob("MLmodel"), *filter(Path.is_file, [Path(uri, "MLmodel")])]:
        if "darts" in (metadata := mlflow.models.Model.load(described)).flavors:
            from darts.utils.mlflow import load_model

            return OpenModel(load_model(str(described.parent)), metadata)
    return None


@contextmanager
def _worker(path: str, env_manager: str, folder: Path) -> Iterator[subprocess.Popen[str]]:
    """The process ends by itself when its input is closed."""
    shutil.copytree(Path(calls.__file__).parent, folder / "aheadscore_calls")
    command = shlex.join(["python", "-I", "-c", _START, path, str(folder)])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = private.model_environment(path, env_manager).execute(command, synchronous=False, **pipes)
    try:
        yield process
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=5)
        process.kill()


def _uri_to_run_again(about: Any, classifying: bool) -> str | None:
    """`evaluate(env_manager=...)` reaches a model through a server, which knows no classes and sends times as text.

    So the model is run again by its URI, unless it takes a model_config, which the call may have changed.
    """
    flavors = about.flavors
    if not flavors.get("python_function", {}).get("config"):
        if about.model_id:
            return f"models:/{about.model_id}"
        if about.run_id:
            return f"runs:/{about.run_id}/{about.artifact_path}"
    if (classifying and _ESTIMATORS & flavors.keys()) or _FORECASTERS & flavors.keys():
        raise InputError(
            "MLflow gives neither class probabilities nor fitted parameters for a saved model that runs in its own "
            'environment. Log it with log_model and evaluate that URI, or use env_manager="local".'
        )
    return None

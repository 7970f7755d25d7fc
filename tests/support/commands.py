"""Running the command in this process."""

import pytest

from aheadscore.cli import main


@pytest.fixture
def command(capsys):
    """Runs the command, checks its exit code, and gives what it printed to both streams."""

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert stopped.value.code == code, out + err
        return out + err

    return run

"""Which commands get the watcher."""

from contextlib import ExitStack

import pytest

from hwcount.launch.runtimes import RuntimeLaunch


@pytest.mark.parametrize(
    ("command", "is_watched", "flag"),
    [
        ("python3.13t -u a.py -I", True, None),
        ("python -Wignore::ImportWarning -X dev -m pkg -S", True, None),
        ("timeout 9 env A=1 venv/bin/python -c pass -E", True, None),
        ("python -X dev -uI a.py", False, "-I"),
        ("python --check-hash-based-pycs never -Sc pass", False, "-S"),
        ("printenv python", False, None),
        ("nice printenv python", False, None),
    ],
)
def test_only_a_python_that_would_hide_the_folder_gets_it(command, is_watched, flag):
    with ExitStack() as cleanup:
        launch = RuntimeLaunch(command.split(), {}, may_add_thread=True, cleanup=cleanup)
        assert launch.environment == ({"PYTHONPATH": str(launch.folder)} if is_watched else {})
        assert flag in launch.obstacle if flag else launch.obstacle is None
    assert not is_watched or not launch.folder.exists()

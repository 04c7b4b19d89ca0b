"""After an analysis the user's files are as after one run, and after `--verify` they are unchanged."""

import json
import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import pytest
from ordinary_user import OrdinaryUser
from trees import contents

from workspace import Workspace

pytestmark = pytest.mark.slow


HERE = Path(__file__).parent
VERIFY = ("--rewrite=openmp", "--select=checkpoint.c:13", "--verify")


def built(folder, name, **options):
    workspace = Workspace(folder)
    shutil.copy(HERE / name, workspace.folder)
    workspace.build(name, **options)
    return workspace


@pytest.fixture
def checkpoint(tmp_path):
    workspace = built(tmp_path / "work", "checkpoint.c")
    workspace.write("state", "100\n")
    return workspace


def test_a_checkpoint_advances_once(checkpoint):
    done = checkpoint.offlens("--collect=offload", "--accuracy=high", "--", "./app", "state")
    assert (checkpoint.folder / "state").read_text() == "120\n"
    assert done.stdout.count("from step") == done.stdout.count("from step 100") >= 2


def test_later_commands_start_where_the_survey_did_until_the_user_changes_the_file(checkpoint):
    state = checkpoint.folder / "state"
    for analysis in ("survey", "tripcounts", "offload"):
        done = checkpoint.offlens(f"--collect={analysis}", "--", "./app", "state")
        assert "from step 100" in done.stdout and state.read_text() == "120\n"
    subprocess.run(["./app", "state"], cwd=checkpoint.folder, check=True)
    assert "from step 140" in checkpoint.offlens("--collect=tripcounts", "--", "./app", "state").stdout
    assert state.read_text() == "140\n"
    assert "from step 140" in checkpoint.offlens("--collect=survey", "--", "./app", "state").stdout
    assert state.read_text() == "160\n"


def test_without_isolation_every_run_works_on_the_real_files(checkpoint):
    checkpoint.offlens("--collect=offload", "--accuracy=low", "--no-isolation", "--", "./app", "state")
    assert (checkpoint.folder / "state").read_text() == "140\n"


def test_the_twin_does_not_resume_from_the_surveys_checkpoint(tmp_path):
    workspace = built(tmp_path, "resume.c")
    workspace.offlens("--collect=offload", "--", "./app")
    assert workspace.loops()["steps"]["iterations"] == 400
    assert (tmp_path / "checkpoint").read_text() == "390\n"


def test_a_twin_with_other_flags_overwrites_nothing(tmp_path):
    workspace = built(tmp_path, "other_file.c", flags=("-O2", "-g", '-DOUT="test.dat"'), database=False)
    results = workspace.write("results.dat", "a week's work\n")
    workspace.offlens("--collect=offload", "--", "./app")
    assert workspace.loops()["update"]["iterations"] == 200000
    assert (results.read_text(), (tmp_path / "test.dat").read_text()) == ("a week's work\n", "77.000000\n")


@pytest.mark.tools
def test_verifying_touches_no_file_whatever_its_path(checkpoint, tmp_path):
    checkpoint.offlens("--collect=offload", "--", "./app", "state")
    beside = checkpoint.write("../beside/state", "100\n").resolve()
    (checkpoint.folder / "linked").symlink_to("../beside")
    os.truncate(checkpoint.write("huge", "100\n"), 300_000_000)
    before = contents(tmp_path, with_times=True)
    for path in ("state", "../beside/state", str(beside), "linked/state", "huge"):
        done = checkpoint.offlens(*VERIFY, "--", "./app", path)
        assert "20 of 20 calls ran the kernel" in done.stderr
        assert contents(tmp_path, with_times=True) == before, path


def users_files(root):
    """Returns the working folder, and the arguments that name it, a folder beside it and one by its absolute path."""
    workspace = built(root / "work", "every_change.c")
    for folder in ("work", "beside", "far/away"):
        place = Workspace(root / folder)
        for name in ("appended", "replaced", "truncated", "renamed", "deleted", "target", "moved/inner", "read-only"):
            place.write(name, f"{name} at first\n")
        place.write("mapped", "A")
        (place.folder / "link").symlink_to("target")
        (place.folder / "read-only").chmod(0o444)
    return workspace, ("./app", ".", "../beside", str(root / "far/away"))


@pytest.fixture
def user():
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to others
        os.chmod(name, 0o755)
        yield OrdinaryUser(Path(name).resolve())


@pytest.mark.tools
def test_every_kind_of_change_as_a_user_without_root(user):
    home = user.home
    plain, plain_command = users_files(home / "plain")
    analysed, command = users_files(home / "analysed")
    user.take_home()
    analysed.python = user.python
    offlens = partial(analysed.offlens, environment=user.environment, **user.options)

    def data_in(name):
        built_files = ("work/app", "work/every_change.c.o", "work/compile_commands.json")
        return {path: content for path, content in contents(home / name).items() if path not in built_files}

    subprocess.run(plain_command, cwd=plain.folder, check=True, **user.options)
    assert data_in("analysed") != data_in("plain")
    offlens("--collect=offload", "--accuracy=high", "--", *command)
    assert data_in("analysed") == data_in("plain")
    loops = json.loads(offlens("--report=projection", "--format=json").stdout)["loops"]
    loop = max(loops, key=lambda loop: loop["line"])
    assert loop["iterations"] == 3 * ord("B")

    before = contents(home / "analysed", with_times=True)
    verify = ("--rewrite=openmp", f"--select={loop['id']}", "--verify")
    assert "1 of 1 calls ran the kernel" in offlens(*verify).stderr
    assert contents(home / "analysed", with_times=True) == before

"""Random file operations give the same results in every kind of run as they do without offlens."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from operate import LARGE, OPERATIONS
from trees import contents

from offlens.build.program import Request
from offlens.collect.launch import Launcher

pytestmark = pytest.mark.slow


OPERATE = (sys.executable, "-IS", str(Path(__file__).with_name("operate.py")), "../../steps.json")
FILES = ("a", "b", "large", "twice", "new", "folder/a", "folder/b", "../beside/a", "linked/a", "/a", "to-a", "made/a")
FOLDERS = ("folder", "made", "empty", "linked", "../beside", "folder/made")
PATHS = st.sampled_from(FILES + FOLDERS)
STEPS = st.lists(st.tuples(st.sampled_from(sorted(OPERATIONS)), PATHS, PATHS), min_size=8, max_size=40)
FEWER = settings(max_examples=settings().max_examples // 4, phases=[Phase.generate])  # each takes five runs


def world(root, steps):
    """Returns the folder with the user's files. The program works in `work` there."""
    files = root / "files"
    for name in ("work/folder", "work/empty", "beside"):
        (files / name).mkdir(parents=True)
    for name in ("work/a", "work/b", "work/folder/a", "beside/a"):
        (files / name).write_text(f"{name} at first\n")
    (files / "work/large").write_bytes(b"large" * (LARGE // 5))
    os.link(files / "work/b", files / "work/twice")
    (files / "work/linked").symlink_to("../beside")
    (files / "work/to-a").symlink_to("a")
    for path in files.rglob("*"):
        os.utime(path, (1e9, 1e9))
    (root / "steps.json").write_text(json.dumps(steps))
    return files


def without_offlens(root, steps):
    files = world(root, steps)
    return subprocess.run(OPERATE, cwd=files / "work", capture_output=True, check=True).stdout.decode(), contents(files)


def run(root, lasts):
    """Each has a launcher of its own, as a later command has."""
    (root / "project/cache").mkdir(parents=True, exist_ok=True)
    launcher = Launcher(Request(OPERATE, str(root / "files/work"), project=root / "project"))
    with tempfile.TemporaryFile() as launcher.stdout:
        assert launcher.run(OPERATE[0], {}, "run", lasts).exit_status == 0
        launcher.stdout.seek(0)
        return launcher.stdout.read().decode()


@FEWER
@given(STEPS)
def test_every_run_starts_from_the_same_files_and_one_lasts(steps):
    with tempfile.TemporaryDirectory() as name:
        printed, after_one_run = without_offlens(Path(name, "plain"), steps)
        files = world(root := Path(name, "isolated"), steps)
        for lasts in (False, True, False, True, False):
            before = contents(files, with_times=True)
            assert run(root, lasts) == printed
            assert contents(files) == after_one_run if lasts else contents(files, with_times=True) == before


@FEWER
@given(STEPS, STEPS)
def test_a_program_that_was_edited_starts_from_the_same_files(first_steps, steps):
    reading = [("read", "large", "")]  # or else it would not be kept
    with tempfile.TemporaryDirectory() as name:
        printed, after_one_run = without_offlens(Path(name, "plain"), reading + steps)
        files = world(root := Path(name, "isolated"), reading + first_steps)
        at_first = contents(files)
        run(root, lasts=True)
        (root / "steps.json").write_text(json.dumps(reading + steps))
        assert [run(root, lasts) for lasts in (False, True, False)] == [printed] * 3
        written = {path: content for path, content in after_one_run.items() if content != at_first.get(path)}
        assert written.items() <= contents(files).items()

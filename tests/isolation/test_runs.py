"""Single runs of shell commands: what they start from, what lasts, and which inputs they are known to have."""

import os
import resource
import tempfile
from dataclasses import replace

import pytest
from trees import contents

from offlens.build.program import Request
from offlens.collect.launch import Launcher, NotIsolated
from offlens.common.errors import OfflensError
from offlens.isolation import backup, states
from offlens.isolation.inputs import changed_inputs

ADVANCE = "read step <state; echo $step; echo $((step + 20)) >state"


class Shell:
    """Each run has a launcher of its own, as a later command has."""

    def __init__(self, folder):
        self.folder, self.printed = folder / "work", ""
        self.request = Request((), str(self.folder), project=folder / "project")
        self.folder.mkdir()
        (folder / "project/cache").mkdir(parents=True)

    def launcher(self, script, **settings):
        return Launcher(replace(self.request, command=("sh", "-c", script), **settings))

    def run(self, script, lasts=False, **settings):
        launcher = self.launcher(script, **settings)
        with tempfile.TemporaryFile() as launcher.stdout:
            run = launcher.run("/bin/sh", {}, "run", lasts)
            launcher.stdout.seek(0)
            self.printed = launcher.stdout.read().decode()
        return run

    def names(self, paths):
        return {path.removeprefix(f"{self.folder}/") or "./" for path in paths if path.startswith(str(self.folder))}

    def changed(self, run):
        return self.names(changed_inputs(run.inputs))


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path)
    (shell.folder / "state").write_text("100\n")
    return shell


@pytest.mark.parametrize("lasts", [True, False])
def test_inputs_are_what_was_read_or_looked_for(shell, lasts):
    (shell.folder / "link").symlink_to("state")
    (shell.folder / "unread").write_text("1")
    run = shell.run("cat link; test -e absent; echo 1 >output; echo 2 >scratch; cat scratch; rm scratch", lasts)
    assert shell.names(file.path for file in run.inputs) == {"link", "state", "absent"}
    for name in ("unread", "output"):
        (shell.folder / name).write_text("2")
    (shell.folder / "state").write_text("100\n")
    assert not shell.changed(run)
    (shell.folder / "state").write_text("101\n")
    (shell.folder / "absent").touch()
    assert shell.changed(run) == {"state", "absent"}


def test_an_edit_that_keeps_size_and_time_is_a_change(shell):
    run, status = shell.run("cat state"), (shell.folder / "state").stat()
    (shell.folder / "state").write_text("999\n")
    os.utime(shell.folder / "state", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert shell.changed(run) == {"state"}


def test_a_listed_folder_changes_with_its_names(shell):
    run = shell.run("echo *")
    (shell.folder / ".hidden").touch()
    assert not shell.changed(run)
    (shell.folder / "more").touch()
    assert shell.changed(run) == {"./"}


def test_the_surveys_own_write_changes_no_input(shell):
    survey, later = shell.run(ADVANCE, lasts=True), shell.run(ADVANCE)
    assert survey.inputs == later.inputs and not shell.changed(later)
    (shell.folder / "state").write_text("140\n")
    assert shell.changed(later) == {"state"}


def test_an_unchanged_input_is_not_read_again(shell, monkeypatch):
    while not states.settled_stamp(str(shell.folder / "state")):
        continue
    run = shell.run("cat state")
    monkeypatch.setattr("offlens.isolation.inputs.state_of", lambda path: "missing" if path.endswith("/state") else "")
    assert shell.names(file.path for file in run.inputs) == {"state"} and not shell.changed(run)


@pytest.fixture
def redirect():
    """Makes a descriptor this process's standard input, and closes it."""
    saved = os.dup(0)
    yield lambda descriptor: (os.dup2(descriptor, 0), os.close(descriptor))
    os.dup2(saved, 0)
    os.close(saved)


def test_standard_input_from_a_file_that_the_program_overwrites(shell, redirect):
    script = "read step; echo $step; echo $((step + 20)) >state"
    for lasts in (True, False, True):
        redirect(os.open(shell.folder / "state", os.O_RDONLY))
        run = shell.run(script, lasts)
        assert (shell.printed, (shell.folder / "state").read_text()) == ("100\n", "120\n")
        assert shell.names(file.path for file in run.inputs) == {"state"}
    redirect(os.open(os.devnull, os.O_RDONLY))
    assert not shell.launcher(script).gives_the_input_of(run)


def test_piped_input_is_not_known_later(shell, redirect):
    reading, writing = os.pipe()
    os.write(writing, b"7\n")
    os.close(writing)
    redirect(reading)
    assert shell.run("cat").inputs is None and shell.printed == "7\n"


def test_a_reset_command_does_not_undo_the_one_run(shell):
    script, reset = "echo 1 >>result; cat result", "rm -f result; echo reset >>log"
    for lasts in (True, False, False):
        shell.run(script, lasts, reset_command=reset)
        assert shell.printed == (shell.folder / "result").read_text() == "1\n"
    assert (shell.folder / "log").read_text() == "reset\n" * 3


def test_two_views_at_once_leave_no_trace(shell, tmp_path):
    """As `--verify` has them. Only the kernel can enter a folder, or start a program."""
    script = "mkdir made && cd made && cp /bin/true program && ./program && test ! -e ../state"
    launcher, before = shell.launcher(script, reset_command="rm state"), contents(shell.folder, with_times=True)
    with launcher.untouched_files("run", tmp_path / "own") as first:
        assert launcher.run_on(first, "/bin/sh", {}, "run").exit_status == 0
        with launcher.untouched_files("run", tmp_path / "own") as second:
            assert launcher.run_on(second, "/bin/sh", {}, "run").exit_status == 0
    assert contents(shell.folder, with_times=True) == before


def test_a_crash_leaves_no_core_file(shell):
    limits = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (limits[1], limits[1]))
    try:
        with pytest.raises(OfflensError, match="SIGABRT"):
            shell.run("test $(ulimit -c) = 0 && kill -ABRT $$")
    finally:
        resource.setrlimit(resource.RLIMIT_CORE, limits)
    assert os.listdir(shell.folder) == ["state"]


def test_a_survey_that_is_stopped_keeps_what_the_last_one_wrote(shell):
    script = f"test -e hang && exec sleep 600; {ADVANCE}; echo 1 >result"
    shell.run(script, lasts=True)
    (shell.folder / "hang").touch()
    after_one_run = contents(shell.folder)
    with pytest.raises(OfflensError, match="still running"):
        shell.run(script, lasts=True, timeout_s=0.2)
    assert contents(shell.folder) == after_one_run
    (shell.folder / "hang").unlink()
    shell.run(script)
    assert shell.printed == "100\n"


def test_beyond_the_kept_size_no_later_run_is_made(shell, monkeypatch):
    monkeypatch.setattr(backup, "MOST_KEPT_BYTES", 3)
    shell.run(ADVANCE, lasts=True)
    with pytest.raises(NotIsolated, match="overwrote .*state.*--clear-cache.*--no-isolation"):
        shell.run(ADVANCE)
    assert (shell.folder / "state").read_text() == "120\n"


def test_large_output_takes_no_room(shell):
    for name in ("replaced", "log"):
        (shell.folder / name).write_bytes(b"1" * 2_000_000)
    script = "echo 1 >replaced; echo 1 >>log; cat replaced log | wc -c"
    for lasts in (True, False):
        shell.run(script, lasts)
        assert int(shell.printed) == 2_000_004
    assert sum(file.stat().st_size for file in (shell.request.project / "cache/start").iterdir()) < 10_000

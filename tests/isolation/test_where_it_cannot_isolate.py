"""Containers and launchers: a run is isolated, or it is not made and the error says how to go on."""

import errno
import os
import shutil
import struct
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from offlens.isolation import seccomp

pytestmark = pytest.mark.slow


NUMBERS = {  # on x86-64 and on AArch64
    "unshare": (272, 97),
    "mount": (165, 40),
    "ptrace": (101, 117),
    "seccomp": (317, 277),
    "process_vm_readv": (310, 270),
}
COLLECT = ("--collect=offload", "--accuracy=low")


@pytest.fixture
def checkpoint(workspace):
    shutil.copy(Path(__file__).with_name("checkpoint.c"), workspace.folder)
    workspace.build("checkpoint.c")
    workspace.write("state", "100\n")
    return workspace


def step(workspace):
    return int((workspace.folder / "state").read_text())


def forbidding(*calls):
    """Returns options of `subprocess.run` under which these system calls fail, as under a container's profile."""
    program = seccomp.filter_program((), [NUMBERS[name][seccomp.IS_ARM] for name in calls], 1 << 30)
    program = program.replace(struct.pack("=I", 0x50000 | errno.ENOSYS), struct.pack("=I", 0x50000 | errno.EPERM))
    return {"stdin": subprocess.DEVNULL, "preexec_fn": lambda: os.close(seccomp.install(program))}


def test_a_container_without_namespaces_isolates(checkpoint):
    container = forbidding("unshare", "mount", "ptrace")
    assert subprocess.run(["unshare", "--user", "true"], capture_output=True, **container).returncode
    assert "Runs can be isolated" in checkpoint.offlens("--doctor", **container).stdout
    checkpoint.offlens(*COLLECT, "--", "./app", "state", **container)
    assert step(checkpoint) == 120


@pytest.mark.parametrize("call", ["seccomp", "process_vm_readv"])
def test_a_system_that_cannot_isolate_stops_before_the_first_run(checkpoint, call):
    system = forbidding(call)
    said = checkpoint.offlens(*COLLECT, "--", "./app", "state", status=1, **system).stderr
    assert call in said and "--no-isolation" in said and step(checkpoint) == 100
    assert "Runs cannot be isolated" in checkpoint.offlens("--doctor", status=1, **system).stdout
    checkpoint.offlens(*COLLECT, "--no-isolation", "--", "./app", "state", **system)
    assert step(checkpoint) == 140


@pytest.fixture
def submit(checkpoint, tmp_path_factory):
    """A launcher that has a service start its command, as `srun` does. The service is a thread of the test."""
    folder = tmp_path_factory.mktemp("service")
    for name in ("jobs", "done"):
        os.mkfifo(folder / name)

    def serve():
        while job := (folder / "jobs").read_text():
            status = subprocess.run(job, shell=True, cwd=checkpoint.folder, stdout=subprocess.DEVNULL).returncode
            (folder / "done").write_text(str(status))

    launcher = checkpoint.write("submit", f"""
        #!{sys.executable} -IS
        import os, shlex, sys
        variables = [f"{{name}}={{value}}" for name, value in os.environ.items() if name.startswith(("OFFLENS", "LD_"))]
        with open("{folder}/jobs", "w") as jobs:
            jobs.write(shlex.join(["env", *variables, *sys.argv[1:]]))
        sys.exit(int(open("{folder}/done").read()))
    """)  # fmt: skip
    launcher.chmod(0o755)
    service = threading.Thread(target=serve)
    service.start()
    yield "./submit"
    (folder / "jobs").write_text("")
    service.join()


def test_a_launcher_that_leaves_supervision_starts_nothing(checkpoint, submit):
    checkpoint.write("job.sh", "#!/bin/sh\necho started >>log\nexec ./app state\n").chmod(0o755)
    for program in (("./app", "state"), ("./job.sh",)):
        said = checkpoint.offlens(*COLLECT, f"--launcher={submit}", "--", *program, status=1).stderr
        assert "started by a service" in said and "--no-isolation" in said
    assert step(checkpoint) == 100 and not (checkpoint.folder / "log").exists()
    checkpoint.offlens(*COLLECT, f"--launcher={submit}", "--no-isolation", "--", "./app", "state")
    assert step(checkpoint) == 140


def test_a_script_that_submits_the_program_is_stopped_too(checkpoint, submit):
    checkpoint.write("job.sh", f"#!/bin/sh\n{submit} ./app state\n").chmod(0o755)
    assert "started by a service" in checkpoint.offlens(*COLLECT, "--", "./job.sh", status=1).stderr
    assert step(checkpoint) == 100

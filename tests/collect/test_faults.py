"""Programs that do what a profiler dislikes, and faults around the tool. Nothing may be lost, or hang."""

import ctypes
import os
import select
import signal
import subprocess
import sys

import psutil
import pytest

pytestmark = pytest.mark.slow


PROGRAM = """
    #define _GNU_SOURCE
    #include <setjmp.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/time.h>
    #include <sys/wait.h>
    #include <unistd.h>
    enum {{ N = 1 << 16 }};
    {top}
    static double work(int rounds) {{
      double *a = calloc(N, sizeof *a);
      for (int round = 0; round < rounds; round++)
        for (int i = 0; i < N; i++) a[i * 7 % N] += round; // @work
      return a[5];
    }}
    int main(int count, char **words) {{
      {before}
      printf("sum %.0f\\n", work(300)), fflush(stdout);
      {after}
      return 0;
    }}
"""
OWN_MALLOC = """
    static _Alignas(16) char arena[1 << 26], *next = arena;
    void *malloc(size_t size) { return (next += size / 16 * 16 + 16) - size / 16 * 16 - 16; }
    void *calloc(size_t count, size_t size) {
      size *= count;
      return (next += size / 16 * 16 + 16) - size / 16 * 16 - 16;
    }
    void *realloc(void *old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }
    void free(void *block) {}
"""
HANDLER = "static volatile int ticks; static void tick(int number) { ticks++; }"
PIDFD_OPEN = 434  # some builds of Python lack os.pidfd_open
HABITS = {
    "fork": {"before": "if (!fork()) exit(work(1) != 0); wait(0);"},
    "vfork and system": {"before": 'if (!vfork()) _exit(0); if (system("true")) return 9;'},
    "_exit": {"after": "_exit(0);"},
    "quick_exit": {"after": "quick_exit(0);"},
    "longjmp": {
        "top": "static jmp_buf out; static void leave(int n) { for (int i = 0;; i++) if (i == n) longjmp(out, 1); }",
        "before": "for (volatile int i = 0; i < 1000; i++) if (!setjmp(out)) leave(count + 5);",
    },
    "a profiling timer": {
        "top": HANDLER,
        "before": "signal(SIGPROF, tick), setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, 0);",
        "after": "while (!ticks) continue;",
    },
    "handlers for all signals": {
        "top": HANDLER,
        "before": "for (int number = 1; number <= SIGRTMAX; number++) signal(number, tick);",
        "after": "if (ticks) return 9;",
    },
    "default actions for all signals": {
        "before": "for (int n = 1; n <= SIGRTMAX; n++) sigaction(n, &(struct sigaction){.sa_handler = SIG_DFL}, 0);"
    },
    "all signals blocked": {"before": "sigset_t all; sigfillset(&all), sigprocmask(SIG_SETMASK, &all, 0);"},
    "descriptors closed": {"before": "for (int each = 3; each < 1024; each++) close(each);"},
    "another folder, no environment": {"before": 'if (chdir("/")) return 9; clearenv();'},
    "its own malloc": {"top": OWN_MALLOC},
}


def program(**parts):
    return PROGRAM.format_map({"top": "", "before": "", "after": "", **parts})


@pytest.mark.parametrize("habit", HABITS)
def test_a_program_behaves_as_without_us(workspace, habit):
    workspace.write("app.c", program(**HABITS[habit]))
    workspace.build("app.c")
    done = workspace.offlens("--collect=offload", "--timeout=120", "--", "./app")
    assert done.stdout.count("sum 44850\n") == 2 and "exited with status" not in done.stderr
    loop = workspace.check("work")["work"]
    assert loop["iterations"] == 300 << 16 and loop["total_time_s"] and loop["dependency_type"].startswith("Parallel")


def test_a_program_that_replaces_itself_is_told_what_to_name(workspace):
    workspace.write("app.c", program(after='execl("/bin/true", "true", (char *)0);'))
    workspace.build("app.c")
    assert (
        "name the program that does the work" in workspace.offlens("--collect=offload", "--", "./app", status=1).stderr
    )


def start(workspace, *words, **options):
    """With the signals' default actions, which a job in the background would not pass on."""
    command = ["env", "--default-signal", sys.executable, "-m", "offlens", *words]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=workspace.folder, **pipes, **options)


def test_gigabytes_of_output_pass_through(workspace):
    printing = "static char block[1 << 20]; for (int i = 0; i < 2048; i++) fwrite(block, sizeof block, 1, stdout);"
    workspace.write("app.c", program(after=printing))
    with start(workspace, "--collect=survey", "--", "app.c") as tool:
        assert sum(map(len, iter(lambda: tool.stdout.read(1 << 20), b""))) == (2 << 30) + len("sum 44850\n")
        _, status, usage = os.wait4(tool.pid, 0)
    assert status == 0 and usage.ru_maxrss < 1 << 20


@pytest.fixture
def endless(workspace):
    """Analysed once. With an argument, it prints the id of a child, and neither ends."""
    forever = 'if (count > 1) { if (!fork()) printf("%d\\n", getpid()), fflush(stdout); for (;;) pause(); }'
    workspace.analyse("app.c", program(before=forever))
    return workspace


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, "timeout"])
def test_the_whole_tree_is_stopped(endless, number):
    before = endless.report()
    limit = ["--timeout=5"] if number == "timeout" else []
    with start(endless, "--collect=offload", *limit, "--", "./app", "on") as tool:
        child = psutil.Process(int(tool.stdout.readline()))
        handles = {
            ctypes.CDLL(None).syscall(PIDFD_OPEN, process.pid, 0): process for process in (child, child.parent())
        }
        if number != "timeout":
            tool.send_signal(number)
        try:
            assert all(select.select([handle], [], [], 120)[0] for handle in handles)
        finally:
            for running in (waited for waited in handles if not select.select([waited], [], [], 0)[0]):
                handles[running].kill()
        said = tool.stderr.read().decode()
    assert ("still running" if number == "timeout" else "Interrupted") in said and "Traceback" not in said
    assert tool.returncode and endless.report() == before


def test_a_kill_at_any_step_leaves_results_and_a_cache_that_works(workspace):
    workspace.analyse("app.c", program())
    for step in ("reading", "survey", "instrumenting", "trip counts", "projection"):
        workspace.write("app.c", program(top=f"const char *step = {step!r};".replace("'", '"')))
        workspace.build("app.c")
        with start(workspace, "--collect=offload", "--", "./app", start_new_session=True) as tool:
            assert any(line.startswith(f"offlens: {step}".encode()) for line in tool.stderr)
            os.killpg(tool.pid, signal.SIGKILL)
        assert workspace.report()["loops"]
        workspace.offlens("--collect=offload", "--", "./app")
        assert workspace.loops()["work"]["iterations"] == 300 << 16


def test_two_collections_at_once_take_turns(workspace):
    workspace.write("app.c", program())
    tools = [start(workspace, "--collect=offload", f"--config={name}", "--", "app.c") for name in ("t4", "h100")]
    for tool in tools:
        assert b"Top " in tool.communicate()[0] and not tool.returncode
    assert workspace.loops()["work"]["iterations"] == 300 << 16


def test_each_stored_file_may_be_cut_short(workspace):
    workspace.analyse("app.c", program())
    workspace.check("work")
    project = workspace.folder / ".offlens"
    kinds = {
        (path.parent.name[:6], path.suffix or path.parent.name): path for path in project.rglob("*") if path.is_file()
    }
    for path in (file for file in kinds.values() if file.name != "results.json"):
        if path.exists() and path.stat().st_size:
            os.truncate(path, path.stat().st_size // 2)
            workspace.offlens("--collect=offload", "--accuracy=high", "--", "./app")
            assert workspace.loops()["work"]["iterations"] == 300 << 16, path
    os.truncate(project / "results.json", 100)
    assert "results.json is damaged" in workspace.offlens("--report=survey", status=2).stderr

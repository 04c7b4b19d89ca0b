"""A folder in which a test builds a program as a user would, and runs the real command on it."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from offlens.build.toolchain import driver

REPOSITORY = Path(__file__).parents[1]
MANDELBROT = REPOSITORY / "examples" / "mandelbrot"


class Workspace:
    python = sys.executable

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def build(self, *sources, flags=("-O2", "-g"), compiler="", link=(), database=True):
        """Makes `app` and its compilation database."""
        command, entries = driver(any(name.endswith(".cpp") for name in sources), compiler), []
        for name in sources:
            arguments = [*driver(name.endswith(".cpp"), compiler), *flags, "-c", name, "-o", f"{name}.o"]
            subprocess.run(arguments, cwd=self.folder, check=True)
            entries.append({"directory": str(self.folder), "file": name, "arguments": arguments})
        if database:
            (self.folder / "compile_commands.json").write_text(json.dumps(entries))
        objects = [f"{name}.o" for name in sources]
        subprocess.run([*command, *flags, *objects, "-o", "app", *link, "-lm"], cwd=self.folder, check=True)

    def offlens(self, *arguments, status=0, environment=None, **options):
        options = options or {"stdin": subprocess.DEVNULL}
        done = subprocess.run(
            [self.python, "-m", "offlens", *arguments],
            cwd=self.folder,
            env=os.environ | (environment or {}),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            **options,
        )
        assert "Traceback" not in done.stderr and "fault in offlens" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    def analyse(self, name, source, *options, arguments=()):
        self.write(name, source)
        self.build(name)
        self.offlens("--collect=offload", *options, "--", "./app", *arguments)
        return self.loops()

    def report(self):
        return json.loads(self.offlens("--report=projection", "--format=json").stdout)

    def loops(self):
        """The loops whose line ends in `// @name`, by that name."""
        named = {}
        for loop in sorted(self.report()["loops"], key=lambda loop: (-loop["column"], -loop["id"])):
            line = Path(loop["file"]).read_text(encoding="latin-1").split("\n")[loop["line"] - 1]
            if found := re.search(r"(//|!) @(.*)", line):
                named[found[2].strip()] = loop
        return named

    def check(self, *names, options=(), arguments=()):
        """Runs the dependencies analysis on named loops, or on all of them."""
        loops = self.loops()
        ids = ",".join(str(loops[name]["id"]) for name in names or loops)
        self.offlens("--collect=dependencies", f"--mark-up-list={ids}", *options, "--", "./app", *arguments)
        return self.loops()


def kinds(loop):
    return {(dependence["kind"], dependence["variable"]) for dependence in loop["dependencies"]}


def reductions(loop):
    return {(reduction["variable"], reduction["operator"]) for reduction in loop["reductions"]}


class Isolated(Workspace):
    """Has a user's cache of its own, so that roofs which anything else has measured cannot change its reports."""

    def offlens(self, *arguments, environment=None, **options):
        own = {"XDG_CACHE_HOME": str(self.folder / "user-cache")}
        return super().offlens(*arguments, environment=own | (environment or {}), **options)

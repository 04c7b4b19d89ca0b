"""`--rewrite` as a user meets it: what is refused, what is printed, and what happens to the files."""

import json
import re
import shutil

import pytest

from rewrite.porting import HERE
from workspace import REPOSITORY, Workspace

pytestmark = pytest.mark.slow


REFUSALS = [
    (int(found[1]), at, found[2])
    for at, line in enumerate((HERE / "ports/refusals.cpp").read_text().split("\n"), 1)
    if (found := re.search(r"// refuse (\d+): (.*)", line))
]
SCALE = """\
#include <cstdio>
#include <vector>

int main(int count, char **) {
\tconst int n = 999 + count;
\tstd::vector<double> x(n, 2), y(n, 1);
\t// Größe: stays above
\tfor (int i = 0; i < n; ++i) {
\t\ty[i] += 3 * x[i]; // stays beside
\t}
\tstd::printf("%g\\n", y[n / 2]);
}
"""


def files_of(workspace):
    return {path.name: path.read_bytes() for path in workspace.folder.iterdir() if path.is_file()}


def analysed(workspace, data=None, *options):
    (workspace.folder / "scale.cpp").write_bytes(data or SCALE.encode())
    workspace.build("scale.cpp")
    workspace.offlens("--collect=offload", *options, "--", "./app")
    return workspace


@pytest.fixture(scope="module")
def refusing(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("refusals"))
    shutil.copy(HERE / "ports/refusals.cpp", workspace.folder)
    workspace.build("refusals.cpp")
    workspace.offlens("--collect=offload", "--accuracy=high", "--", "./app")
    return workspace


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    """Shared, so tests only read it."""
    return analysed(Workspace(tmp_path_factory.mktemp("scale")))


@pytest.mark.parametrize(("loop", "line", "words"), REFUSALS)
def test_a_refusal_names_its_line_and_changes_nothing(refusing, loop, line, words):
    before = files_of(refusing)
    done = refusing.offlens("--rewrite=sycl", f"--select=refusals.cpp:{loop}", "--in-place", status=1)
    assert re.search(f"refusals.cpp:{line}: .*{re.escape(words)}", done.stderr), done.stderr
    assert not done.stdout and files_of(refusing) == before


def test_one_refusal_stops_the_whole_port(refusing):
    done = refusing.offlens("--rewrite=sycl", "--select=refusals.cpp:34,refusals.cpp:61", "--format=json", status=1)
    document = json.loads(done.stdout)
    assert [refusal["line"] for refusal in document["refusals"]] == [34] and document["files"] == []


def test_a_dry_run_answers_for_each_loop(refusing):
    done = refusing.offlens("--rewrite=sycl", "--select=refusals.cpp:34,refusals.cpp:61", "--dry-run")
    assert re.fullmatch(r"refusals.cpp:34  refused at .*RAW.*\nrefusals.cpp:61  can be ported\n", done.stdout)


def test_the_user_can_supply_what_is_missing(refusing):
    done = refusing.offlens("--rewrite=sycl", "--select=refusals.cpp:52", "--extent", "a=2 * n")
    assert "buffer(a, 0, (2 * n), offlens::in)" in done.stdout
    done = refusing.offlens("--rewrite=sycl", "--select=refusals.cpp:55", "--set-parallel=refusals.cpp:55")
    assert "parallel_for" in done.stdout


@pytest.mark.parametrize(("loop", "gap"), [(52, "extent of `a`"), (43, "virtual")])
def test_gaps_cannot_compile_unnoticed(refusing, loop, gap):
    options = ["--rewrite=sycl", f"--select=refusals.cpp:{loop}", "--gaps"]
    diff = refusing.offlens(*options, f"--set-parallel=refusals.cpp:{loop}").stdout
    assert re.search(f'#error "Gap: .*{gap}', diff) and "parallel_for" in diff


def test_a_dependent_loop_gets_no_outline(refusing):
    assert "RAW" in refusing.offlens("--rewrite=sycl", "--select=refusals.cpp:34", "--gaps", status=1).stderr


@pytest.mark.tools
def test_the_diff_applies_and_equals_the_port_in_place(workspace, tool):
    before = files_of(analysed(workspace))
    diff = workspace.offlens("--rewrite=sycl", "--select=scale.cpp:8").stdout
    assert files_of(workspace) == before
    workspace.offlens("--rewrite=sycl", "--select=scale.cpp:8", "--in-place")
    ported = files_of(workspace)
    tool("patch", "-p1", "-R", input=diff, cwd=workspace.folder)
    assert files_of(workspace) == before
    tool("patch", "-p1", input=diff, cwd=workspace.folder)
    assert files_of(workspace) == ported


@pytest.mark.parametrize(
    ("mark", "ending", "encoding"), [(b"", "\n", "utf-8"), (b"\xef\xbb\xbf", "\r\n", "utf-8"), (b"", "\n", "latin-1")]
)
def test_the_rest_of_the_file_keeps_its_bytes(workspace, mark, ending, encoding):
    before = mark + SCALE.replace("\n", ending).encode(encoding)
    analysed(workspace, before).offlens("--rewrite=sycl", "--select=scale.cpp:8", "--in-place")
    after = (workspace.folder / "scale.cpp").read_bytes()
    include = f'#include "offlens_sycl.h"{ending}'.encode()
    head, tail = before[: before.index(b"\tfor (")], before[before.index(b"\tstd::printf") :]
    assert after.count(include) == 1 and after.replace(include, b"").startswith(head) and after.endswith(tail)
    assert after.count(b"\n") == after.count(ending.encode())
    assert re.search(rb"\n\t+y\[i\] \+= 3 \* x\[i\]; // stays beside", after) and b"\n " not in after


def test_a_stale_analysis_is_refused(workspace):
    analysed(workspace).write("scale.cpp", SCALE.replace("3 *", "y[0] *"))
    assert "stale" in workspace.offlens("--rewrite=sycl", "--select=scale.cpp:8", status=1).stderr


def test_a_loop_that_is_only_assumed_parallel_is_checked_first(workspace):
    source = SCALE.replace("y[i] += 3 * x[i]", "y[at[i]] = y[at[i] + 1]").replace(
        "// Größe: stays above", "std::vector<int> at(n); at[n / 2] = count;"
    )
    analysed(workspace, source.replace("++i) {", "++i) { // @shift").encode(), "--accuracy=low")
    assert workspace.loops()["shift"]["dependency_type"] == "Parallel: Assumed"
    assert "dependence on `y`" in workspace.offlens("--rewrite=sycl", "--select=scale.cpp:8", status=1).stderr


def test_warnings_of_order_and_of_missing_fp64(workspace):
    source = SCALE.replace("y[i] +=", "sum +=").replace("y[n / 2]", "sum").replace("// Größe", "double sum = 1; //")
    done = analysed(workspace, source.encode(), "--config=gen12_tgl").offlens("--rewrite=sycl", "--select=scale.cpp:8")
    assert "accumulated in `sum` in another order" in done.stderr and "has no FP64" in done.stderr


def test_a_plain_port_warns_of_nothing_and_says_how_to_build(scale):
    done = scale.offlens("--rewrite=sycl", "--select=scale.cpp:8", "--config=pvc_xt_512xve")
    assert "warning" not in done.stderr and "sh offlens_sycl.sh" in done.stderr


def test_the_users_names_are_left_alone(workspace):
    source = SCALE.replace("3 *", "id * x_device *").replace("// Größe", "double id = count, x_device = 3; //")
    diff = analysed(workspace, source.encode()).offlens("--rewrite=sycl", "--select=scale.cpp:8").stdout
    assert not re.search(r"auto &&x_device\b", diff) and "id * x_device * x[i]" in diff


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--gaps",), "needs --select"),
        (("--select=scale.cpp:8", "--extent=x"), "has no count"),
        (("--select=scale.cpp:8", "--tolerance=0.1"), "belong to --verify"),
        (("--select=scale.cpp:8", "--format=csv"), "Choose from text, json"),
    ],
)
def test_wrong_calls(scale, options, words):
    assert words in scale.offlens("--rewrite=sycl", *options, status=2).stderr


def test_verification_says_how_to_get_a_compiler(scale):
    done = scale.offlens("--rewrite=sycl", "--select=scale.cpp:8", "--verify", "--port-compiler=no-such", status=1)
    assert "no-such is not a program" in done.stderr and "dpcpp_linux-64" in done.stderr


def test_cxx_is_ported_on_a_machine_without_a_compiler(workspace):
    workspace.write("scale.cpp", SCALE)
    bare = {"PATH": str(workspace.folder)}
    workspace.offlens("--collect=offload", "--", "scale.cpp", environment=bare)
    assert "parallel_for" in workspace.offlens("--rewrite=sycl", "--select=scale.cpp:8", environment=bare).stdout


def test_the_manual_shows_ports_as_they_are_generated(workspace):
    """A `diff` block follows the command that prints it, which runs in `examples/ports`."""
    manual = (REPOSITORY / "docs/porting.md").read_text()
    shown = re.findall(r"```sh\nofflens (--collect.*)\nofflens (--rewrite.*)\n```\n\n```diff\n((?s:.*?))```", manual)
    assert len(shown) == 3
    shutil.copytree(REPOSITORY / "examples/ports", workspace.folder, dirs_exist_ok=True)
    for collect, rewrite, diff in shown:
        workspace.offlens(*collect.split())
        printed = re.split(r"(?m)^(?=--- )", workspace.offlens(*rewrite.split()).stdout)
        own = "".join(diff for diff in printed if "\n+++ b/offlens_" not in diff)
        key = re.compile(r"\(offlens \w{8}\)")  # it depends on the system's headers
        assert key.sub("", own) == key.sub("", diff)

import json
import shlex
import shutil

import pytest

from workspace import MANDELBROT


def test_mandelbrot(analysed_mandelbrot):
    report = analysed_mandelbrot.report()
    row, column, inner = report["loops"][:3]
    estimate = row["estimate"]
    assert row["offloaded"] and estimate["bounded_by"][0] == "Compute" and estimate["plan"]["range"] == [1, 2]
    assert (estimate["to_device_bytes"], estimate["from_device_bytes"], estimate["transfer_tax_s"]) == (0, 2097152, 0)
    assert 12.3e-3 / 2 < estimate["time_s"] < 12.3e-3 * 2 and inner["iterations"] == 60_004_940
    assert estimate["speedup"] == pytest.approx(row["total_time_s"] / estimate["time_s"])
    assert "inside the offloaded loop at mandelbrot.c:9" in column["why_not_offloaded"]
    program = report["program"]
    rest = program["measured_time_s"] * (1 - program["accelerated_fraction"])
    assert program["estimated_time_s"] == pytest.approx(
        program["startup_s"] + rest + (program["measured_time_s"] - rest) / program["accelerated_speedup"]
    )


@pytest.mark.parametrize("report", ["projection", "survey", "top-down", "tripcounts", "dependencies"])
def test_text_reports_fit_100_columns(analysed_mandelbrot, report):
    text = analysed_mandelbrot.offlens("-report", report, "-no-stacks", "--stackwalk-mode=online").stdout
    assert "mandelbrot.c:9" in text and max(map(len, text.splitlines())) <= 100


def test_advisors_walk_through(workspace):
    shutil.copy(MANDELBROT / "mandelbrot.c", workspace.folder)
    workspace.build("mandelbrot.c")
    workspace.write("config.toml", '[scale]\nL3_size = "3 MB"\n[memory.cache.LLC]\nsize = "8MB"\n')

    def run(line):
        return workspace.offlens(*shlex.split(line)).stdout

    run("--collect=survey -- ./app")
    assert workspace.report()["device"] is None and workspace.report()["loops"][0]["iterations"] is None
    run("--collect=tripcounts --flop --enable-cache-simulation --data-transfer=light --target-device=gen9_gt2 -- ./app")
    assert "on Gen9 GT2 (gen9_gt2) vs 1 core" in run("--collect=projection --config=gen9_gt2 --no-assume-dependencies")
    assert workspace.report()["loops"][0]["estimate"]["with_reuse"] is None
    rows = [line.split() for line in run("--report=survey -- ./app").splitlines()]
    ids = ",".join(row[0] for row in rows if row[1:2] in (["mandelbrot.c:9"], ["mandelbrot.c:10"]))
    run(f"--collect=dependencies --mark-up-list={ids} --loop-call-count-limit=16 --filter-reductions -- ./app")
    run(
        '--collect=projection --config=gen12_tgl --set-parameter="EU_count=224,Frequency=1.4e+9" '
        "--custom-config=config.toml --data-reuse-analysis"
    )
    report = workspace.report()
    assert [loop["dependency_type"] for loop in report["loops"][:3]] == ["Parallel: Proven"] * 2 + ["Dependency: RAW"]
    assert [report["device"]["parameters"][key] for key in ("EU_count", "L3_size", "LLC_size")] == [
        224,
        3 << 20,
        8 << 20,
    ]


def test_dry_run_prints_steps_and_writes_nothing(workspace):
    lines = workspace.offlens(
        "--collect=offload", "--accuracy=high", "--dry-run", "--", "./app", "a b"
    ).stdout.splitlines()
    assert [shlex.split(line)[1][10:] for line in lines] == ["survey", "tripcounts", "dependencies", "projection"]
    assert lines[0].endswith("-- ./app 'a b'") and not list(workspace.folder.iterdir())


def test_devices_are_listed_and_ranked(mandelbrot):
    assert (
        "a100*" in mandelbrot.offlens("--devices").stdout
        and "L3_size" in mandelbrot.offlens("--devices", "gen9_gt2").stdout
    )
    ranking = json.loads(mandelbrot.offlens("--rank-devices", "--format=json").stdout)["ranking"]
    names = [ranked["device"]["name"] for ranked in ranking]
    assert len(names) > 20 and names.index("h100") < names.index("t4") < names.index("gen11_icl")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--collect=offload -- ./missing", "There is no program ./missing"),
        ("--collect=offload ./app", "Put `--` before the program"),
        ("--collect=offload", "Name the program"),
        ("--colect=offload", "Did you mean --collect?"),
        ("--collect=projection --config=h10", "Did you mean h100?"),
        ("--collect=projection --set-parameter=EU_cuont=9", "Did you mean EU_count?"),
        ("--collect=projection --set-parameter=Frequency=0", "greater than zero"),
        ("--collect=projection --custom-config=none.toml", "none.toml cannot be read"),
        ("--collect=projection --set-parallel=99", "there is no loop 99"),
        ("--collect=projection --select=mandelbrot.c:8", "The nearest is at mandelbrot.c:9"),
        ("--collect=projection --thread-mapping=1,3", "cannot be a range"),
        ("--collect=projection --project-to-size=9", "two sizes"),
        ("--collect=projection --cpu-scale-factor=-1", "greater than 0"),
        ("--collect=projection --module-filter=a.so", "--module-filter is not in this release"),
        ("--report=survey --project-dir=empty", "holds no results"),
    ],
)
def test_a_wrong_call_is_explained_and_changes_nothing(mandelbrot, arguments, words):
    before = (mandelbrot.folder / ".offlens/results.json").read_bytes()
    assert words in mandelbrot.offlens(*arguments.split(), status=2).stderr
    assert (mandelbrot.folder / ".offlens/results.json").read_bytes() == before


@pytest.mark.parametrize(
    ("source", "options", "status", "words"),
    [
        ("int main(void) { return missing; }", (), 2, "does not compile"),
        ("#include <signal.h>\nint main(void) { raise(SIGSEGV); }", (), 1, "killed by SIGSEGV"),
        ("int main(void) { for (volatile int i = 0;;) i; }", ("--timeout=0.3",), 1, "still running after 0.3 s"),
        (None, (), 2, "no debug information. Compile it with -g"),
    ],
)
def test_a_bad_program_is_explained_and_changes_nothing(mandelbrot, source, options, status, words):
    before = (mandelbrot.folder / ".offlens/results.json").read_bytes()
    mandelbrot.write("bad.c", source or "int main(void) {}")
    if source is None:
        mandelbrot.build("bad.c", flags=("-O2",), link=("-s",))
    done = mandelbrot.offlens("--collect=offload", *options, "--", "bad.c" if source else "./app", status=status)
    assert words in done.stderr and (mandelbrot.folder / ".offlens/results.json").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("offlens.toml", 'devise = "v100"', "Did you mean device?"),
        ("offlens.toml", 'program = "./app"', "Expected `array`, got `str` - at `program`"),
        ("offlens.toml", "program = [", "cannot be read as TOML"),
        (".offlens/results.json", '{"format": 1, "writ', "is damaged"),
        (".offlens/results.json", '{"format": 2, "written_by": "9.0", "results": {}}', "Upgrade offlens"),
    ],
)
def test_a_bad_file_is_named(mandelbrot, name, text, words):
    mandelbrot.write(name, text)
    message = mandelbrot.offlens("--report=survey", status=2).stderr
    assert name in message and words in message


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("--rank", "--rank-devices"), ("--config h1", "h100"), ("--collect = off", "offload"), ("--accuracy =", "high")],
)
def test_bash_completes_options_and_their_values(workspace, tool, typed, offered):
    workspace.write("completion", workspace.offlens("--completion=bash").stdout)
    script = f"""
        source ./completion; COMP_WORDS=(offlens {typed}); COMP_CWORD={len(typed.split())}
        $(complete -p offlens | grep -o ' _[a-z_]*') offlens; echo "${{COMPREPLY[@]}}"
    """
    assert offered in tool("bash", "-c", script, cwd=workspace.folder).split()

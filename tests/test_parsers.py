"""Seeded fuzzing of what offlens parses itself. `--examples` makes it longer."""

import json
import os
import zipfile
import zlib
from functools import partial

import llvmlite.binding as llvm
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offlens.build.program import Request
from offlens.cli.main import main
from offlens.collect import survey
from offlens.collect.capture import read_captures
from offlens.collect.run_kinds import RunKind
from offlens.collect.samples import read_samples
from offlens.collect.subject import prepare
from offlens.common.errors import InputError, OfflensError
from offlens.common.progress import Progress
from offlens.ir.text.syntax import Module, unquote
from offlens.store.project import Project
from offlens.workflow import projecting
from offlens_devices import load_device

AWKWARD = st.sampled_from([*'"\\,()[]{}<>%@!#;:= \n\té.-1a', "label ", " to ", "ptr ", ", !dbg !1", "define ", "asm"])
NAMES = st.lists(AWKWARD, max_size=6).map("".join)
FUNCTION = """
%{kind} = type {{ i32, [3 x double] }}
@{table} = global %{kind} zeroinitializer
@text = constant [{length} x i8] c{string}
declare i32 @{callee}(ptr, i32)
define i32 @{function}(i32 %{parameter}) {{
entry:
  br label %{block}
{block}:
  %{value} = phi i32 [ %{parameter}, %entry ], [ %next, %{block} ]
  %at = getelementptr %{kind}, ptr @{table}, i32 %{value}, i32 1
  %next = call i32 @{callee}(ptr %at, i32 %{value})
  %wide = sext i32 %{value} to i64
  switch i32 %next, label %{block} [ i32 0, label %end ]
end:
  ret i32 %{value}
}}
"""
ROLES = ("kind", "table", "callee", "function", "parameter", "block", "value", "string")


def quoted(text):
    return '"' + "".join(f"\\{byte:02X}" for byte in text.encode()) + '"'


@given(st.fixed_dictionaries(dict.fromkeys(ROLES, NAMES)))
def test_ir_is_read_as_llvm_prints_it_whatever_its_names(endings):
    names = {role: role + ending for role, ending in endings.items()}
    text = FUNCTION.format(length=len(names["string"].encode()), **{role: quoted(name) for role, name in names.items()})
    printed = str(llvm.parse_assembly(text, llvm.create_context()))
    module = Module(printed)
    assert str(llvm.parse_assembly(module.text(), llvm.create_context())) == printed
    (function,) = module.functions
    phi, element, call, cast, switch = function.blocks[1].instructions
    found = {
        "function": [function.name],
        "parameter": [function.parameters[0].value, phi.values[0]],
        "block": [function.blocks[1].name, phi.parts.incoming[1], switch.targets[0]],
        "value": [phi.result, element.values[1], call.values[1], cast.values[0]],
        "table": [element.values[0], next(iter(module.globals))],
        "kind": [element.parts.type, *module.types],
        "callee": [call.callee, *module.declarations],
    }
    assert {role: {unquote(value[1:]) for value in found[role]} for role in found} == {r: {names[r]} for r in found}
    assert (cast.parts.type, len(switch.targets)) == ("i64", 2)


@st.composite
def damage(draw, data, within=None):
    """Cut, or with a few bytes changed."""
    places = st.integers(0, min(len(data), within or len(data)) - 1)
    changed = bytearray(data)
    for at, byte in draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=4)):
        changed[at] = byte
    return bytes(changed[: draw(st.none() | places)])


@given(damage(b"version 1\nfolded 0\nnode 1 0 77 0 0 1 5\nsite 3 -1 0 1 800 800\n"))
def test_the_runtimes_records_are_read_or_refused(tmp_path_factory, data):
    (folder := tmp_path_factory.mktemp("records")).joinpath("-1_7_7").write_bytes(data)
    try:
        (records,) = read_captures(folder, RunKind.COUNTING)
    except OfflensError as error:
        assert "damaged" in str(error)
    else:
        assert records["version"] == [[1]]


@pytest.fixture(scope="module")
def samples(analysed_mandelbrot, tmp_path_factory):
    """The file of a real survey, which is mostly holes."""
    kept, request = tmp_path_factory.mktemp("samples"), Request(("mandelbrot.c",), str(analysed_mandelbrot.folder))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(survey, "read_samples", lambda folder, *_: next(folder.iterdir()).rename(kept / "-1_7_7"))
        survey.sample(prepare(request, tmp_path_factory.mktemp("cache"), Progress()), 0.001)
    with (kept / "-1_7_7").open("r+b", buffering=0) as file:
        starts, at = [], 0
        while at < os.fstat(file.fileno()).st_size:
            starts.append(file.seek(at, os.SEEK_DATA))
            at = file.seek(starts[-1], os.SEEK_HOLE)
            if len(starts) == 3:
                break
        yield kept, file, starts


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 150), st.binary(min_size=1, max_size=1)), max_size=3))
def test_samples_that_the_program_wrote_over_are_read_or_refused(samples, changes):
    folder, file, starts = samples
    places = {starts[part % len(starts)] + at: byte for part, at, byte in changes}
    before = {at: os.pread(file.fileno(), 1, at) for at in places}
    try:
        for at, byte in places.items():
            os.pwrite(file.fileno(), byte, at)
        assert all(stack.ticks > 0 for stack in read_samples(folder, 1e6)[0].stacks)
    except OfflensError as error:
        assert places and "damaged" in str(error)
    finally:
        for at, byte in before.items():
            os.pwrite(file.fileno(), byte, at)


PIECES = ["r:", "recursive:", "total-time", "loop-height", "markup=gpu_generic", "mandelbrot.c", *":,;<>=%.19 /\0²٣"]


@given(st.lists(st.sampled_from([*PIECES, "9" * 5000, "r:" * 2000]) | st.text(max_size=3), max_size=6).map("".join))
def test_a_selection_gives_loops_or_says_what_is_wrong(analysed_mandelbrot, text):
    profile = Project(analysed_mandelbrot.folder / ".offlens").load().profile
    try:
        chosen = projecting.selector(profile, load_device("a100")).select("--select", [text])
    except InputError as error:
        assert str(error).startswith("--select")
    else:
        assert set(chosen) <= {loop.id for loop in profile.program.loops}


@pytest.fixture(scope="module")
def snapshot(analysed_mandelbrot, tmp_path_factory):
    path = tmp_path_factory.mktemp("snapshot") / "kept.offlens"
    analysed_mandelbrot.offlens("--snapshot", "--", str(path))
    return path


def opens_or_is_refused(folder, data):
    (path := folder / "changed.offlens").write_bytes(data)
    for action in ("--report=top-down", "--collect=projection"):
        assert main([action, f"--project-dir={path}", f"--report-output={folder / 'report.txt'}"]) in (0, 2)


@given(st.data())
def test_a_snapshot_with_damaged_bytes(snapshot, data):
    opens_or_is_refused(snapshot.parent, data.draw(damage(snapshot.read_bytes())))


def places_in(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ():
        yield tree, key
        yield from places_in(value)


def stored_in(snapshot):
    with zipfile.ZipFile(snapshot) as archive:
        return json.loads(archive.read("results.json"))


def write_changed(snapshot, change):
    """Writes `results.json` beside the snapshot. The checksum is made to fit, or nothing would look at the values."""
    stored = stored_in(snapshot)
    change(stored["results"])
    stored["crc32"] = zlib.crc32(msgspec.json.encode(stored["results"]))
    (snapshot.parent / "results.json").write_bytes(msgspec.json.encode(stored))


def load_changed(snapshot, change):
    write_changed(snapshot, change)
    return Project(snapshot.parent).load()


def test_results_whose_checksum_was_made_anew_open(snapshot):
    assert load_changed(snapshot, lambda results: results.update(size=7)).size == 7


@given(st.data())
def test_results_with_a_value_of_another_type_are_refused_with_its_place(snapshot, data):
    def change(results):
        places = [(holder, key) for holder, key in places_in(results["profile"]) if holder[key] is not None]
        holder, key = data.draw(st.sampled_from(places))
        holder[key] = data.draw(st.sampled_from([0.5, "text"] if isinstance(holder[key], list | dict) else [[], {}]))

    with pytest.raises(InputError, match=r"damaged \(Expected .* at `\$\.profile"):
        load_changed(snapshot, change)


@given(st.data())
def test_results_with_a_reference_that_leads_nowhere_are_refused(snapshot, data):
    def change(results):
        profile = results["profile"]
        places = places_in([profile["program"]["loops"], profile["survey"], profile["counts"]])
        references = [(holder, key) for holder, key in places if key in ("id", "parent", "loop", "object", "instance")]
        holder, key = data.draw(st.sampled_from(references))
        holder[key] = data.draw(st.integers(1000, 2**40))

    with pytest.raises(InputError, match="numbered in order|before its parent|does not hold"):
        load_changed(snapshot, change)


@pytest.mark.parametrize("value", [0, -1, []])
def test_results_with_impossible_counts_are_refused_or_remodeled(snapshot, value, capsys):
    """Each field of the survey and of the counts is changed in turn, in all the records that have it."""

    def places(results):
        return places_in([results["profile"]["survey"], results["profile"]["counts"]])

    def is_changed(holder, key):
        return isinstance(holder, dict) and type(holder[key]) in ((list,) if value == [] else (int, float))

    def change(results, field):
        for holder, key in list(places(results)):
            if key == field and is_changed(holder, key):
                holder[key] = value

    fields = {key for holder, key in places(stored_in(snapshot)["results"]) if is_changed(holder, key)}
    refused = []
    for field in sorted(fields):
        write_changed(snapshot, partial(change, field=field))
        status = main(["--collect=projection", f"--project-dir={snapshot.parent}"])
        said = capsys.readouterr().err
        assert status in (0, 2), (field, said)
        if "is damaged" in said and "Delete it and collect again" in said:
            refused.append(field)
    assert ("patterns" if value == [] else "calls") in refused and len(refused) < len(fields)


def test_results_with_a_loop_inside_itself_are_refused(snapshot):
    with pytest.raises(InputError, match="before its parent"):
        load_changed(snapshot, lambda results: results["profile"]["counts"]["instances"][0].update(parent=0))

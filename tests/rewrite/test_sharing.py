"""The edits that move objects into shared memory.

Each program is written as it should be afterwards, and the test undoes the edits first. What `use` is given must move.
"""

import re
import subprocess

import pytest

from offlens.kernel.c.sources import Sources
from offlens.kernel.c.walk import cells
from offlens.measured.profile import Compilation, Program
from offlens.rewrite import support
from offlens.rewrite.edits import Edits
from offlens.rewrite.memory.pointers import Pointers
from offlens.rewrite.memory.sharing import Sharing
from rewrite.test_shared_pool import POOL

pytestmark = pytest.mark.slow

USE = """
static void use(const void *reached) {
#ifdef OFFLENS_SHARED_PART
    if (offlens_is_shared(reached) != offlens_can_share()) abort();
#endif
    (void)reached;
}
"""
C = {
    "main.c": """
#include "grid.h"
#include <string.h>
USE
#define NEW(type, count) (type *)offlens_calloc(count, sizeof(type))
#define CHECKED(call) ((call) ? (void)abort() : (void)0)
int main(void) {
    double **grid = make_grid(3), *other = malloc(8), *grown = offlens_malloc(8), *later, *chosen;
    int *counts = NEW(int, 4), *along = NEW(int, 5);
    void *aligned, *(*get)(size_t, size_t) = offlens_aligned_alloc;
    void (*drop)(void *) = offlens_free;
    CHECKED(offlens_posix_memalign(&aligned, 64, 64));
    chosen = get(16, 16);
    use(grid[1]), use(counts), use(grown), use(aligned), use(chosen);
    later = offlens_realloc(grown, 80);
    free(other), offlens_free(later), offlens_free(counts), offlens_free(along), drop(aligned), drop(chosen);
#ifdef TIDY
    offlens_free(grid[2]);
#endif
    free_grid(grid);
    return 0;
}
""",
    "grid.h": "#include <stdlib.h>\ndouble **make_grid(int n);\nvoid free_grid(double **grid);\n",
    "grid.c": """
#include "grid.h"
double **make_grid(int n) {
    double **grid = malloc(n * sizeof *grid);
    for (int i = 0; i < n; i++) grid[i] = offlens_calloc(n, sizeof **grid);
    return grid;
}
void free_grid(double **grid) { offlens_free(grid[0]); free(grid); }
""",
}
NEW = {
    "main.cpp": """
#include <cstdlib>
#include <memory>
USE
template <class T> T *allocate(int n) { return static_cast<T *>(offlens_malloc/*std::*/(n * sizeof(T))); }
namespace memory { template <class T> void free(T **block) { offlens_free/*std::*/(*block); } }
static double *early = (double *)offlens_malloc(80);
struct Matrix { int *lengths, *unused; double *values = new (offlens::shared) double[4]; };
int main() {
    const Matrix *a = new Matrix{new (offlens::shared) int[3], new int[3]};
    float *careful = new (offlens::shared, std::nothrow) float[5], *made = allocate<float>(3);
    void *raw = ::operator new(sizeof(int) * (2 + 1), offlens::shared);
    auto owned = offlens::make_unique<double[]>(7), apart = std::make_unique<double[]>(7);
    auto common = offlens::make_shared<long>(7);
    std::unique_ptr<char, decltype(&offlens_free)> held((char *)offlens_calloc(1, 1), &offlens_free);
    use(a->lengths), use(a->values), use(careful), use(made), use(early), use(raw);
    use(owned.get()), use(common.get()), use(held.get());
    delete[] a->lengths, delete a, delete[] careful, memory::free(&made), ::operator delete(raw);
}
"""
}
VECTORS = {
    "field.h": """
#pragma once
#include <cstdlib>
#include <vector>
#ifdef SINGLE
typedef offlens::vector<float> Row;
#else
typedef offlens::vector<double> Row;
#endif
struct Shape { virtual void fill(offlens::vector<int> &) = 0; };
struct Square : Shape { void fill(offlens::vector<int> &cells) override; };
class Field {
public:
    Field(int n, const offlens::vector<double> &start);
    const offlens::vector<double> &heights() const { return heights_; }
    std::vector<Row> rows;
    offlens::vector<offlens::vector<int>> links;
    std::vector<double> history;
private:
    offlens::vector<double> heights_;
};
offlens::vector<double> ramp(int n);
""",
    "field.cpp": """
#include "field.h"
using std::vector;
Field::Field(int n, const offlens::vector/*bare*/<double> &start)
    : rows(n, Row(n)), links(n, offlens::vector<int>(2)), history(start.begin(), start.end()), heights_(start) {}
offlens::vector<double> ramp(int n) {
    offlens::vector<double> made;
    vector<double> scratch(n, 1);
    made.assign(scratch.begin(), scratch.end());
    return made;
}
void Square::fill(offlens::vector<int> &cells) { cells.resize(4); }
""",
    "main.cpp": """
#include "field.h"
#include <algorithm>
#include <map>
USE
template <class T> T first(const offlens::vector<T> &values) { return values[0]; }
template <class T> struct Grid { offlens::vector<T> cells; explicit Grid(int n) : cells(n) {} };
template <class T> using List = offlens::vector<T>;
struct Pair { std::vector<char> left; offlens::vector<char> right; };
struct Copied { offlens::vector<bool *> cells; };
#ifdef DEBUG
static void show(const offlens::vector<double> &shown) { (void)shown; }
#endif
int main() {
    Field field(3, ramp(3));
    use(field.heights().data()), use(field.rows[1].data()), use(field.links.data()), use(field.links[1].data());
    std::vector<double> copy(3);
    std::copy(field.heights().begin(), field.heights().end(), copy.begin());
    offlens::vector<double>::const_iterator top = std::max_element(field.heights().begin(), field.heights().end());
    for (const offlens::vector<int> &row : field.links) (void)row;
    std::for_each(field.links.begin(), field.links.end(), [](offlens::vector<int> &row) { row[0] = 1; });
    auto twice = [](int n) -> offlens::vector<long> { return offlens::vector<long>(2 * n); };
    auto longs = twice(2);
    offlens::vector<long> swapped(1), *pointer = &swapped;
    std::swap(*pointer, longs);
    Grid<float> grid(2);
    List<short> shorts{1, 2};
    Square square;
    offlens::vector<int> cells;
    static_cast<Shape &>(square).fill(cells);
    std::map<int, offlens::vector<unsigned>> table;
    table[1].push_back(2);
    Pair pair{std::vector<char>(2), offlens::vector<char>(3)};
    Copied original{{nullptr}}, again = original;
    use(swapped.data()), use(grid.cells.data()), use(shorts.data()), use(cells.data()), use(table[1].data());
    use(pair.right.data()), use(again.cells.data());
    [cells]() { use(cells.data()); }();
#ifdef DEBUG
    show(field.heights());
#endif
    return first(field.heights()) != *top || pair.left[0];
}
""",
}
OLD_CXX = {
    "main.cpp": """
#include <cstdlib>
#include <vector>
USE
typedef std::vector<int, offlens::allocator<int> > Row;
int main() {
    std::vector<Row, offlens::allocator<Row> > rows(2, Row(3));
    use(&rows[0]), use(&rows[0][0]);
}
"""
}
# The standard library hands the vector on where no rule follows it, so all vectors of doubles change.
WIDENED = {
    "main.cpp": """
#include <cstdlib>
#include <functional>
#include <vector>
USE
int main() {
    offlens::vector<double> values(3), unrelated(2);
    std::vector<int> others(2);
    struct Holder { offlens::vector<double> kept; Holder(const offlens::vector<double> &given) : kept(given) {} };
    std::pair<Holder, int> held(values, 1);
    use(values.data());
}
"""
}

ASSIGNED = {
    "main.cpp": """
#include <cstdlib>
#include <vector>
USE
offlens::vector<double> listed;
offlens::vector<offlens::vector<short>> nested;
struct Mesh { offlens::vector<float> sides; };
std::vector<double> unused;
int main() {
    offlens::vector<int> copied, first(3);
    offlens::vector<long> inserted;
    Mesh mesh, other;
    listed = {1, 2, 3};
    unused = {4};
    nested = {{1, 2}, {3}};
    copied = first;
    inserted.insert(inserted.end(), {1, 2});
    other.sides = {5};
    mesh = other;
    use(listed.data()), use(nested.data()), use(nested[1].data()), use(copied.data());
    use(inserted.data()), use(mesh.sides.data());
}
"""
}


def undone(text):
    text = re.sub(r"offlens_(\w+)/\*std::\*/", r"std::\1", text).replace("offlens::vector/*bare*/", "vector")
    text = re.sub(r", offlens::allocator<\w+> |, offlens::shared| \(offlens::shared\)|offlens::shared, ", "", text)
    return text.replace("offlens::", "std::").replace("offlens_", "")


class Moving:
    def __init__(self, folder, files, flags=()):
        self.folder, self.flags = folder, flags
        for name, text in files.items():
            (folder / name).write_text(undone(text).replace("USE", USE))
        headers = [str(folder / name) for name in files if name.endswith(".h")]
        self.paths = [str(folder / name) for name in files if not name.endswith(".h")]
        units = tuple(Compilation(path, path.endswith(".cpp"), "", flags, (path, *headers)) for path in self.paths)
        sources = Sources(Program("", {}, (), (), (), units))
        main = sources.unit(next(unit for unit in units if "main." in unit.file))
        use = next(node for node in main.declarations if node.name == "use")
        self.pointers = Pointers(sources)
        self.objects = self.pointers.storage(cells.variable(use.parameters[0], True, use))
        self.sharing = Sharing(sources, self.pointers)

    def move(self):
        edits = Edits()
        files = self.sharing.move(self.objects, edits)
        assert files == {change.path for change in edits.changes()}
        for change in edits.changes():
            (self.folder / change.path).write_bytes(change.after)
        header = support.header_text("@shared.h\n") + self.sharing.header_ending(self.objects)
        (self.folder / "offlens_shared.h").write_text(header)

    def call(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:3000]


@pytest.mark.parametrize(
    ("files", "flags", "other_configuration"),
    [
        (C, (), ["-DTIDY"]),
        (NEW, (), []),
        (VECTORS, (), ["-DDEBUG", "-DSINGLE"]),
        (OLD_CXX, ("-std=c++98",), []),
        (WIDENED, (), []),
        (ASSIGNED, (), []),
    ],
    ids=["c", "new", "vectors", "c++98", "widened", "assigned"],
)
def test_only_what_must_move_is_edited_and_the_program_runs(tmp_path, files, flags, other_configuration):
    moving = Moving(tmp_path, files, flags)
    assert moving.sharing.why_not(moving.objects) == ""
    moving.move()
    for name, text in files.items():
        assert (tmp_path / name).read_text() == re.sub(r"/\*\S+\*/", "", text).replace("USE", USE)
    moving.call("gcc", *flags, *other_configuration, "-include", "offlens_shared.h", "-c", *moving.paths)
    moving.call("g++", "-I.", POOL / "device.cpp", *tmp_path.glob("*.o"), "-o", "ported")
    moving.call("./ported")


def test_other_callers_of_a_wrapper_move_along(tmp_path):
    moving = Moving(tmp_path, C)
    along = moving.sharing.moved_with(moving.objects) - moving.objects
    lines = (tmp_path / "main.c").read_text().split("\n")
    places = (object.calls[0].place for object in along)
    assert sorted(lines[place.line - 1][place.column - 1 :][:11] for place in places) == ["NEW(int, 5)", "realloc(gro"]
    assert moving.sharing.header_ending(moving.objects) == ""


@pytest.mark.parametrize(
    ("ahead", "body", "reason"),
    [
        ("double table[9];", "use(table);", "main.cpp:3: `table` is a global"),
        ("", "double local[9]; use(local);", "`local` is on the stack"),
        ("#include <sys/mman.h>", "use(mmap(0, 9, 3, 34, -1, 0));", "from `mmap`"),
        ("#include <valarray>", "std::valarray<int> v(9); use(&v[0]);", "inside a library"),
        ("#include <valarray>", "std::vector<std::valarray<int>> v(2); v.emplace_back(9); use(&v[2][0]);", "library"),
        ("void take(void *);", "void *p = malloc(9); use(p); take(p);", "may free it"),
        ("#define GET(how) how##alloc(9)", "use(GET(m));", "a macro that offlens cannot edit"),
        ("void operator delete(void *p) noexcept { free(p); }", "use(new int[9]);", "replaces `operator delete`"),
        ("void fill(std::vector<int> &);", "std::vector<int> v(9), w; use(&v[0]); w = v; fill(w);", "`fill` exchanges"),
        (
            "template <class> struct is_list; template <class T> struct is_list<std::vector<T>> {};",
            "std::vector<int> v(9); use(&v[0]);",
            "tests for the type",
        ),
        (
            "#include <random>",
            "std::vector<double> v(9); v = std::discrete_distribution<>().probabilities(); use(&v[0]);",
            "would not compile",
        ),
    ],
)
def test_what_cannot_move_is_explained(tmp_path, ahead, body, reason):
    text = f"#include <cstdlib>\n#include <vector>\n{ahead}\nUSE\nint main() {{ {body} }}\n"
    moving = Moving(tmp_path, {"main.cpp": text})
    assert reason in moving.sharing.why_not(moving.objects)

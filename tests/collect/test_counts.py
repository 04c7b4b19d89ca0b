import pytest


def trips(loop):
    return loop["calls"], loop["iterations"], loop["min_trips"], loop["max_trips"]


def test_every_way_into_and_out_of_a_loop(workspace):
    loops = workspace.analyse("flow.c", """
        #include <setjmp.h>
        #include <stdlib.h>
        #define GRID(i, j, n) for (int i = 0; i < n; i++) for (int j = 0; j < 2 * n; j++)
        double x[100], total;
        jmp_buf back;
        __attribute__((noinline)) int find(int wanted) {
          for (int i = 0; i < 100; i++) // @returns
            if (i == wanted) { total = total * 3 + 1; return i; }
          return -1;
        }
        double walk(int depth) {
          double sum = depth * 0.3;
          for (int i = 0; i < depth; i++) sum += walk(depth - 1); // @recursive
          return sum;
        }
        int main(int argc, char **argv) {
          find(4), find(9), find(1000);
          total += walk(argc + 2);
          int k = 0;
        again:
          x[k] += 2; // @jumps
          if (++k < 7 * argc) goto again;
          while (k < 20) { // @skips
            if (++k % 2) continue;
            x[k] += 1;
          }
          while (argc > 0) { x[0] += 1; break; } // @once
          GRID(i, j, 5) x[i + j] += 1; // @macro
          if (!setjmp(back))
            for (int i = 0;; i++) if (i == 5 * argc) longjmp(back, 1); // @longjmp
          for (int i = 0; i < 50; i++) // @exits
            if ((x[i] += 1) && i == 11) exit(total < 0);
        }
    """)  # fmt: skip
    assert trips(loops["returns"]) == (3, 115, 5, 100)
    assert loops["returns"]["flop"] == 4  # on the way to `return`
    assert trips(loops["recursive"]) == (16, 15, 0, 3)
    assert loops["recursive"]["flop"] == 30  # an addition per iteration and a product per inner call, each once
    assert trips(loops["jumps"]) == (1, 7, 7, 7)
    assert trips(loops["skips"]) == (1, 13, 13, 13)
    assert trips(loops["once"]) == (1, 1, 1, 1)
    assert trips(loops["longjmp"]) == (1, 6, 6, 6)
    assert trips(loops["exits"]) == (1, 12, 12, 12)
    macro = [loop["iterations"] for loop in workspace.report()["loops"] if loop["line"] == loops["macro"]["line"]]
    assert macro == [50, 5]


def test_operations_bytes_strides_and_spans(workspace):
    loops = workspace.analyse("mix.c", """
        #include <math.h>
        #include <stdlib.h>
        #include <string.h>
        float a[64][50];
        double b[50][64];
        int count[64];
        int main(int argc, char **argv) {
          for (int i = 0; i < 64; i++) { // @outer
            for (int j = 0; j < 40; j++) // @inner
              a[i][j] = sqrtf(a[i][j]) / 3 + (float)exp(b[j][i]);
            count[i] = i * argc / (argc + 1);
          }
          double **rows = malloc(200 * sizeof *rows);
          for (int i = 0; i < 200; i++) rows[i] = calloc(100, 8); // @allocates
          for (int i = 0; i < 100; i++) memcpy(rows[i], rows[i + 100], 800 * argc); // @copies
          return count[3] + rows[3][3] > 5;
        }
    """)  # fmt: skip
    outer, inner = loops["outer"], loops["inner"]
    floating = {kind: n for kind, n in outer["operations"].items() if kind.startswith("fp")}
    assert floating == dict.fromkeys(("fp32.sqrt", "fp32.div", "fp32.add", "fp64.exp", "fp64.convert"), 2560)
    assert outer["operations"]["int32.div"] == 64 and outer["flop"] == 4 * 2560
    assert (outer["loaded_bytes"], outer["stored_bytes"]) == (2560 * 12, 2560 * 4 + 64 * 4)
    assert {(s["variable"], *s["strides_bytes"]) for s in inner["strides"]} == {("a", 4, 200), ("b", 512, 8)}
    moved = {use["name"]: (use["to_device_bytes"], use["from_device_bytes"]) for use in outer["estimate"]["objects"]}
    assert moved == {"a": (12760, 12760), "b": (40 * 512, 0), "count": (0, 256)}
    assert loops["allocates"]["estimate"] is None and "calloc" in loops["allocates"]["why_not_offloaded"]
    assert loops["copies"]["stored_bytes"] == 80000
    assert loops["copies"]["estimate"]["from_device_bytes"] == pytest.approx(80000, rel=0.03)


def test_library_loops_belong_to_their_call(workspace):
    loops = workspace.analyse("library.cpp", """
        #include <algorithm>
        #include <iostream>
        #include <map>
        #include <memory>
        #include <numeric>
        #include <string>
        #include <vector>
        struct Shape { virtual ~Shape() = default; virtual double area() const = 0; };
        struct Square : Shape { double side = 2; double area() const override { return side * side; } };
        int main() {
          std::vector<double> v(5000, 1.5);
          double sum = std::accumulate(v.begin(), v.end(), 0.0); // @accumulate
          std::for_each(v.begin(), v.end(), [&](double &x) { // @for_each
            for (int k = 0; k < 3; k++) x *= sum; // @in_lambda
          });
          std::sort(v.begin(), v.end(), std::greater<>()); // @sort
          std::map<std::string, std::unique_ptr<Shape>> shapes;
          for (int i = 0; i < 10; i++) shapes[std::to_string(i)] = std::make_unique<Square>();
          for (const auto &[name, shape] : shapes) sum += shape->area(); // @virtual
          std::cout << sum + v[7] << std::endl;
        }
    """)  # fmt: skip
    assert (loops["accumulate"]["iterations"], loops["accumulate"]["flop"]) == (5000, 5000)
    assert loops["accumulate"]["dependency_type"] == "Parallel: Reduction"
    assert (loops["for_each"]["iterations"], loops["for_each"]["flop"]) == (5000, 15000)
    assert (loops["in_lambda"]["calls"], loops["in_lambda"]["function"]) == (5000, "main::lambda")
    assert loops["sort"]["iterations"] > 0 and not loops["sort"]["dependency_type"].startswith("Parallel: Pro")
    assert (loops["virtual"]["iterations"], loops["virtual"]["flop"]) == (10, 20)


def test_unusual_constructs_leave_the_program_as_it_is(workspace):
    loops = workspace.analyse("odd.c", """
        #include <stdarg.h>
        #include <stdatomic.h>
        _Atomic long counter;
        _Thread_local long double own[4];
        double sum(int n, ...) {
          va_list list;
          va_start(list, n);
          double total = 0;
          for (int i = 0; i < n; i++) total += va_arg(list, double); // @variadic
          va_end(list);
          return total;
        }
        int main(int argc, char **argv) {
          static void *next[] = {&&again, &&done};
          int steps = 0;
        again:
          goto *next[++steps > 5 * argc];
        done:
          for (int i = 0; i < 50; i++) counter += i; // @atomic
          for (int i = 0; i < 8; i++) { own[i % 4] += 1; __asm__ volatile("" ::: "memory"); } // @fenced
          return steps != 6 || counter != 1225 || own[1] != 2 || sum(2, 1.0, 2.0) != 3;
        }
    """)  # fmt: skip
    assert [loops[name]["iterations"] for name in ("variadic", "atomic", "fenced")] == [2, 50, 8]
    assert loops["atomic"]["dependency_type"] == "Parallel: Reduction" and workspace.report()["cautions"] == []


def test_spans_of_a_small_loop_are_scaled_from_sampled_calls(workspace):
    loops = workspace.analyse("many.c", """
        double a[1000];
        __attribute__((noinline)) void bump(int n) { for (int i = 0; i < n; i++) a[i] += 1; } // @bump
        int main(void) { for (int call = 0; call < 300000; call++) bump(1 + call % 19); }
    """)  # fmt: skip
    assert loops["bump"]["estimate"]["to_device_bytes"] == pytest.approx(8 * loops["bump"]["iterations"], rel=0.01)


def test_threads_are_counted_exactly(workspace):
    workspace.write("threads.c", """
        #include <pthread.h>
        double a[4][100000];
        void *work(void *row) {
          for (int i = 0; i < 100000; i++) ((double *)row)[i] += 1; // @work
          return 0;
        }
        int main(void) {
          pthread_t threads[4];
          for (int t = 0; t < 4; t++) pthread_create(&threads[t], 0, work, a[t]);
          for (int t = 0; t < 4; t++) pthread_join(threads[t], 0);
        }
    """)  # fmt: skip
    workspace.offlens("--collect=offload", "--", "threads.c")
    loop = workspace.loops()["work"]
    assert (loop["calls"], loop["flop"]) == (4, 400000) and loop["dependency_type"].startswith("Parallel")


def test_a_program_with_many_large_rows_is_one_object(workspace):
    loops = workspace.analyse("rows.cpp", """
        #include <vector>
        int main(int argc, char **) {
          std::vector<std::vector<double>> grid(300, std::vector<double>(400, argc));
          double sum = 0;
          for (int j = 0; j < 400; j++) // @columns
            for (int i = 0; i < 300; i++) sum += grid[i][j];
          return sum < 0;
        }
    """)  # fmt: skip
    assert loops["columns"]["estimate"]["to_device_bytes"] == pytest.approx(300 * 400 * 8, rel=0.02)


def test_inner_loops_that_take_as_many_trips_each_time(workspace):
    """Their counts and spans are handed over by the loop around them, and most of their calls are not measured."""
    loops = workspace.analyse("steady.c", """
        double x[90000], y[90000], z[8];
        __attribute__((noinline)) void nest(int rows, int columns) {
          for (int i = rows - 1; i >= 0; i--) { // @outer
            for (int j = 0; j < columns; j++) y[3 * i + j] = x[3 * i + j]; // @steady
            if (i % 4 == 0)
              for (int j = 0; j < 2; j++) z[j] += 1; // @sometimes
          }
        }
        int main(int argc, char **argv) {
          for (int call = 0; call < 3; call++) nest(30000 * argc, 3 - call);
          nest(argc - 1, 9), nest(argc, argc - 1);
        }
    """, "--no-data-reuse-analysis")  # fmt: skip
    assert trips(loops["steady"]) == (90001, 180000, 0, 3)
    assert trips(loops["sometimes"]) == (22501, 45002, 2, 2)
    assert loops["sometimes"]["flop"] == 45002
    moved = {use["name"]: use["to_device_bytes"] for use in loops["outer"]["estimate"]["objects"]}
    assert moved["x"] == 720000 + 719992 + 719984


def test_no_access_is_lost_among_scattered_small_blocks(workspace):
    loops = workspace.analyse("scattered.c", """
        #include <stdlib.h>
        enum { COUNT = 100000 };
        struct Cell { double value, unread[7]; } *cells[COUNT];
        __attribute__((noinline)) double sum(long step) {
          double total = 0;
          for (long i = 0; i < COUNT; i++) total += cells[i * step % COUNT]->value; // @sum
          return total;
        }
        int main(int argc, char **argv) {
          for (int i = 0; i < COUNT; i++) cells[i] = calloc(1, sizeof(struct Cell));
          return sum(7919 * argc) + sum(argc) + sum(501 * argc); // leaping, in order, and in short runs
        }
    """, "--no-data-reuse-analysis")  # fmt: skip
    moved = {use["name"]: use["to_device_bytes"] for use in loops["sum"]["estimate"]["objects"]}
    assert moved == {"cells": 3 * 800000, "small heap blocks": 3 * 800000, "total": 3 * 8}

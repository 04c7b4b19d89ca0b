"""Generates programs in which host code of many kinds runs between kernels. Many share one translation unit."""

import random

PORT = "// port"
PRELUDE = """\
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>
constexpr int N = 24;
struct Block { long at[N]; };
struct Framed { int count; long at[N]; long *other; };
struct Carrier { long *to; };
struct Reader { virtual ~Reader() {} virtual void read(const long *x) const = 0; };
static void note(long value) { printf("%ld\\n", value); }
struct Summer : Reader { void read(const long *x) const override { note(x[2] + x[N - 3]); } };
struct Watch { const long *x; ~Watch() { note(x[5]); } };
static void by_value(Block block) { note(block.at[4]); }
static long &element(long *x, int i) { return x[i]; }
static long value(const long *x, int i) { return x[i]; }
static long total(const long *x, int n) { return n ? x[n - 1] + total(x, n - 1) : 0; }
static void sometimes(int t, const long *x) { if (t % 2) return; for (int i = 0; i < N; i++) note(x[i]); }
static void bump(long *x) { x[7] += 3; }
static void call(void (*function)(long *), long *x) { function(x); }
static void fail_if(bool condition) { if (condition) throw 1; }
static int compare(const void *one, const void *other) { return *(const long *)one - *(const long *)other; }
#define TWICE(x) x[1] += 1; x[2] += x[1]
void remember(long *), use_remembered(), call_later(void (*)()), call_now();
"""
# Compiled apart, and never shown to the analysis.
UNKNOWN_CODE = """\
#include <cstdio>
static long *remembered;
static void (*later)();
void remember(long *x) { remembered = x; }
void use_remembered() { if (remembered) printf("%ld\\n", remembered[3]++); }
void call_later(void (*function)()) { later = function; }
void call_now() { if (later) later(); }
"""
# What stands outside the function, what declares the array, the pointer to its elements, and what frees it.
_STORAGE = {
    "global": ("static long {x}[N];", "", "{x}", ""),
    "global member": ("static Framed {x};", "", "{x}.at", ""),
    "global vector": ("static std::vector<long> {x}(N);", "", "{x}.data()", ""),
    "global pointer": ("static long *{x};", "{x} = (long *)calloc(N, sizeof(long));", "{x}", ""),
    "static": ("", "static long {x}[N];", "{x}", ""),
    "stack": ("", "long {x}[N];", "{x}", ""),
    "stack member": ("", "Block {x};", "{x}.at", ""),
    "malloc": ("", "long *{x} = (long *)malloc(N * sizeof(long));", "{x}", "free({x});"),
    "new": ("", "long *{x} = new long[N];", "{x}", "delete[] {x};"),
    "vector": ("", "std::vector<long> {x}(N);", "{x}.data()", ""),
}
_HOST = """\
note({x}[{i}]);
{x}[{i}] = t + {j};
{x}[{i}] += {y}[{j}];
++{x}[{i}];
note({x}[{y}[{i}] % N]);
note(t && {x}[{i}] > {y}[{j}]);
printf("%ld %ld\\n", {x}[{i}], {y}[{j}]);
element({x}, {i}) = 5;
{x}[{i}] += total({y}, 2) % 5;
{{ int k = {i}; if (t && --k > 0 && {x}[k] % 2) note(k); }}
note(value({x}, {i}));
note(total({x}, N));
sometimes(t, {x});
bump({x});
{{ TWICE({x}); }}
for (int k = 0; k < N; k += 5) note({x}[k]);
for (int k = 0; k < N; k++) {x}[k] += k;
if ({x}[{i}] % 2) note(1); else {y}[{j}] = 2;
*(Block *){x} = *(Block *){y};
{{ Block saved = *(Block *){x}; note(saved.at[{i}]); }}
by_value(*(Block *){x});
std::swap(*(Block *){x}, *(Block *){y});
std::swap({x}[{i}], {y}[{j}]);
std::reverse({x}, {x} + N);
memmove({x}, {y} + 1, 5 * sizeof(long));
memset({x}, 0, 3 * sizeof(long));
note(((unsigned char *){x})[8 * {i}]);
((unsigned char *){x})[8 * {i}] = 9;
{{ uintptr_t address = (uintptr_t){x} + 8 * {i}; note(*(long *)address); }}
{{ union {{ long *pointer; uintptr_t number; }} view; view.pointer = {x}; view.number += 8; *view.pointer = 4; }}
{{ Carrier one = {{{x}}}, other; memcpy(&other, &one, sizeof one); other.to[{i}] = 6; }}
call(bump, {x});
{{ auto look = [&] {{ note({x}[{i}]); }}; look(); }}
{{ std::function<void(long *)> change = [](long *z) {{ z[{i}] = 8; }}; change({x}); }}
{{ Summer summer; const Reader &reader = summer; reader.read({x}); }}
std::for_each({x}, {x} + 3, note);
qsort({x}, N, sizeof(long), compare);
fwrite({x}, sizeof(long), N, stdout);
sscanf("77", "%ld", &{x}[{i}]);
order{k}[{i}] = {j};
std::rotate(order{k}, order{k} + 1, order{k} + N);
if (t == 2 && {i} < 4) exit(0);
""".splitlines()
_WITH_UNKNOWN_CODE = [
    "remember({x}); use_remembered(); remember(nullptr);",
    "try {{ throw Carrier{{{x}}}; }} catch (const Carrier &caught) {{ note(caught.to[{i}]); }}",
    "call_now();",
]
_AROUND = [
    "if (t % 2) {{\n{0}\n}} else {{\n{1}\n}}",
    "for (int again = 0; again < 2; again++) {{\n{0}\nif (again) continue;\n{1}\n}}",
    "switch (t) {{\ncase 0: {{\n{0}\n}}\ncase 1: note({x}[{i}]); break;\ndefault: {{\n{1}\n}}\n}}",
    "try {{\n{0}\nfail_if(t == 1);\n{1}\n}} catch (int) {{\nnote({x}[{i}]);\n}}",
    "try {{\nWatch watch{{{x}}};\n{0}\nfail_if(t == 2);\n{1}\n}} catch (...) {{\n}}",
    "{{\nint left = 2;\nwhile ({x}[{i}] % 7 + 7 * left-- > 6) {{\n{0}\nif (t) continue;\n{1}\n}}\n}}",
    "{{\nint left = 2;\ndo {{\nleft--;\n{0}\n}} while ({x}[{i}] % 2 + 2 * left > 2);\n{1}\n}}",
    "for (int left = 2; left && {x}[{i}] % 5; left--) {{\n{0}\n}}\n{1}",
    "{{\nauto step = [&] {{\n{0}\n}};\nstep();\n{1}\nstep();\n}}",
]
_KERNELS = [
    "{y}[i] = ({x}[i] * 3 + i) % 1009;",
    "{y}[i] = ({y}[i] + {x}[N - 1 - i]) % 1009;",
    "{y}[i] = {x}[order{k}[i]] % 997 + 1;",
]


class _Program:
    def __init__(self, rng, number, has_unknown_code):
        self._rng, self._number = rng, number
        self._host = [*_HOST, *_WITH_UNKNOWN_CODE * 3] if has_unknown_code else _HOST
        self._has_unknown_code = has_unknown_code
        self._kinds = {f"{letter}{number}": rng.choice(list(_STORAGE)) for letter in "abc"}
        self._wants_own_loop = rng.random() < 0.4  # besides the one in a function
        pairs = [rng.sample(list(self._kinds), 2) for _ in range(rng.randint(1, 2))]
        self._arguments = [", ".join(self._part(name, 2) for name in pair) for pair in pairs]
        # A watch must not outlive the allocation that it watches.
        may_move = self._named("malloc") or self._named("vector")
        self._around = [around for around in _AROUND if not (may_move and "Watch" in around)]

    def _part(self, name, position):
        return _STORAGE[self._kinds[name]][position].format(x=name)

    def _filled(self, template, *parts):
        rng = self._rng
        x, y = (self._part(name, 2) for name in rng.sample(list(self._kinds), 2))
        return template.format(*parts, x=x, y=y, i=rng.randrange(24), j=rng.randrange(24), k=self._number)

    def _loop(self, **names):
        body = self._rng.choice(_KERNELS).format(k=self._number, **names)
        first, end = self._rng.choice([(0, "N"), (0, "N"), (1, "N - 1"), (3, 12), (12, "N")])
        return f"for (int i = {first}; i < {end}; i++) {body} {PORT}"

    def _launch(self):
        if not self._wants_own_loop:
            return f"kernel{self._number}({self._rng.choice(self._arguments)});"
        self._wants_own_loop = False
        x, y = (self._part(name, 2).removesuffix(".data()") for name in self._rng.sample(list(self._kinds), 2))
        return self._loop(x=x, y=y)

    def _statements(self, depth):
        lines = []
        for _ in range(self._rng.randint(1, 3) + 2 * (not depth)):
            choice = self._rng.random()
            if choice < 0.35:
                lines.append(self._launch())
            elif choice < 0.55 and depth < 2:
                inner = self._statements(depth + 1), self._statements(depth + 1)
                lines.append(self._filled(self._rng.choice(self._around), *inner))
            elif choice < 0.62 and len(swappable := self._named("malloc")) > 1:
                lines.append("std::swap({}, {});".format(*swappable))
            elif choice < 0.62 and (vectors := self._named("vector")):
                lines.append(f"{vectors[0]} = std::vector<long>({vectors[0]}.rbegin(), {vectors[0]}.rend());")
            elif choice < 0.65 and (grown := self._named("malloc")):
                lines.append(f"{grown[0]} = (long *)realloc({grown[0]}, (N + 99 * t) * sizeof(long));")
            else:
                lines.append(self._filled(self._rng.choice(self._host)))
        return "\n".join(lines)

    def _named(self, kind):
        return [name for name, own in self._kinds.items() if own == kind]

    def text(self):
        number, names = self._number, list(self._kinds)
        lasting = [self._part(name, 2) for name in names if self._kinds[name].startswith("global")]
        outside = [f"static int order{number}[N];", *(self._part(name, 0) for name in names)]
        outside += [f"static void kernel{number}(const long *x, long *y) {{", self._loop(x="x", y="y"), "}"]
        body = [f"note({number});", *(self._part(name, 1) for name in names)]
        if lasting:
            outside += [f"static void report{number}() {{", f"note({lasting[0]}[6]++);", "}"]
            body.append(f"atexit(report{number});" if self._rng.random() < 0.5 else "")
            body.append(f"call_later(report{number});" if self._has_unknown_code else "")
        body.append(f"for (int i = 0; i < N; i++) order{number}[i] = i / 2;")
        body += [
            f"for (int i = 0; i < N; i++) {self._part(name, 2)}[i] = i * i + {at};" for at, name in enumerate(names)
        ]
        body += ["for (int t = 0; t < 4; t++) {", self._launch(), self._statements(0), self._launch(), "}"]
        body += [f"note(total({self._part(name, 2)}, N));" for name in self._rng.sample(names, 2)]
        body += [self._part(name, 3) for name in names]
        return _indented("\n".join(filter(None, [*outside, f"static void program{number}() {{", *body, "}"])))


def _indented(text):
    lines, depth = [], 0
    for line in text.split("\n"):
        lines.append("  " * (depth - line.startswith("}")) + line)
        depth += line.count("{") - line.count("}")
    return "\n".join(lines)


def generate(seed, count):
    """Returns a unit whose `main` runs the program of the given number twice. Every other seed calls unknown code."""
    rng = random.Random(seed)
    programs = [_Program(rng, number, seed % 2 == 1).text() for number in range(count)]
    cases = [f"case {number}: program{number}(); program{number}(); break;" for number in range(count)]
    main = ["int main(int, char **arguments) {", "switch (atoi(arguments[1])) {", *cases, "}", "}", ""]
    return "\n".join([PRELUDE, *programs, *main])

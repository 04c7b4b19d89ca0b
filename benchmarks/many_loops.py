"""Prints a C program with many loops, for `report_page.py`.

python benchmarks/many_loops.py 10000 > many.c
"""

import sys

_ARRAYS, _LOOPS_PER_FUNCTION, _HOT_EVERY = 64, 10, 20
_BODIES = (
    "{a}[i] = 0.5 * {b}[i] + {number};",
    "{a}[i] = ({b}[i - 1] + {b}[i + 1]) / {number};",
    "sum += {a}[i] * {b}[i];",
    "{a}[i] = 0.5 * {a}[i - 1] + {number};",
    "{a}[i] = sqrt(fabs({b}[i]) + {number});",
)


def main() -> None:
    if len(sys.argv) != 2 or not sys.argv[1].isdecimal():
        sys.exit(__doc__)
    functions = int(sys.argv[1]) // _LOOPS_PER_FUNCTION
    print("#include <math.h>\n#include <stdio.h>")
    print(f"double sum, {', '.join(f'a{at}[400000]' for at in range(_ARRAYS))};")
    for function in range(functions):
        print(f"__attribute__((noinline)) void step{function}(int n) {{")
        for number in range(function * _LOOPS_PER_FUNCTION + 1, (function + 1) * _LOOPS_PER_FUNCTION + 1):
            names = {"a": f"a{number % _ARRAYS}", "b": f"a{(number + 1) % _ARRAYS}", "number": number}
            print(f"  for (int i = 1; i < n - 1; i++)\n    {_BODIES[number % len(_BODIES)].format(**names)}")
        print("}")
    print("int main(void) {")
    for function in range(functions):
        print(f"  step{function}({20_000 if function % _HOT_EVERY else 400_000});")
    print('  printf("%g\\n", sum);\n}')


if __name__ == "__main__":
    main()

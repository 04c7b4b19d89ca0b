"""Has a port in Fortran say that it found no GPU. It has no header for that, so its build links a few lines of C."""

from offlens.rewrite.back_ends.families import Family
from offlens.rewrite.builds.recipe import Recipe
from offlens.rewrite.support import NO_GPU

NAME = "offlens_gpu_check"
# It asks at exit. Before `main`, libgomp may not yet know that the program requires unified memory.
_SOURCE = (
    "#include <stdio.h>",
    "int omp_get_num_devices(void);",
    "__attribute__((destructor)) static void say_if_there_was_no_gpu(void) {",
    f'  if (!omp_get_num_devices()) fputs("{NO_GPU.strip()}\\n", stderr);',
    "}",
)


def is_linked(recipe: Recipe) -> bool:
    """gfortran also compiles C, and its one runtime serves OpenMP and OpenACC."""
    return recipe.has_fortran and recipe.compiler.family is Family.GCC


def script_lines(compiler: str) -> list[str]:
    """Returns commands that make the object in `$folder`."""
    return [f"""{compiler} -x c -fPIC -c - -o "$folder"/{NAME}.o <<'END'""", *_SOURCE, "END"]


def cmake_lines(target: str) -> list[str]:
    stem = f"${{CMAKE_BINARY_DIR}}/{NAME}"
    return [
        f'file(WRITE "{stem}.c" [[',
        *(f"  {line}" for line in _SOURCE),
        "]])",
        f'execute_process(COMMAND "${{CMAKE_Fortran_COMPILER}}" -fPIC -c "{stem}.c" -o "{stem}.o")',
        f'target_link_options({target} PRIVATE "{stem}.o")',
    ]

"""CUDA and its dialects: what their compilers refuse in a kernel."""

from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Site
from offlens.rewrite.printing.lambdas import LambdaPrinter
from offlens.rewrite.printing.printer import Task


class CudaPrinter(LambdaPrinter):
    names_types, method_prefix, qualifier = True, "OFFLENS_KERNEL ", " OFFLENS_KERNEL "

    def __init__(self, task: Task, title: str, compiler_name: str) -> None:
        """The dialect's title and compiler are named in refusals."""
        self._users_names = frozenset(task.names.taken)
        super().__init__(task)
        self._title, self._compiler_name = title, compiler_name
        self._runs_on_host = bool(task.condition)
        if self._runs_on_host:
            self.method_prefix, self.qualifier = "OFFLENS_DEVICE ", " OFFLENS_DEVICE "

    def capture(self, name: str, value: str) -> list[str]:
        """nvcc allows no `[name = value]` in a lambda that the host can call, so the value gets a variable."""
        if not self._runs_on_host:
            return super().capture(name, value)
        is_made_up = name not in self._users_names
        own = name if is_made_up else self.names.fresh(f"{name.rstrip('_')}_given")
        self.after_checks.append(f"const auto {own} = {value};")
        return [] if is_made_up else [f"const auto &{name} = {own};"]

    def reduction(self, cell: Cell, operator: str) -> None:
        if cell.type.size_bytes < 4:
            raise self.site.statement.refusal(
                f"{self._title} has no atomic operation on what is as small as `{cell.label}`. Use an `int`."
            )
        super().reduction(cell, operator)

    def launch(self) -> list[str]:
        loop = self.site.statement
        if self.trace.library:
            name = min(self.trace.library)
            raise loop.refusal(f"{self._title} has no `{name if name[0] == '_' else f'std::{name}'}` in kernels.")
        if not _takes_device_lambdas(self.site):
            where = "only in a named, public function with a written return type"
            raise loop.refusal(f"{self._compiler_name} takes a kernel {where}. Move the loop to one.")
        return super().launch()


def _takes_device_lambdas(site: Site) -> bool:
    function = site.function
    is_public = function.cursor.access_specifier.name not in ("PRIVATE", "PROTECTED")
    is_named = function.kind not in ("CONSTRUCTOR", "DESTRUCTOR")
    in_lambda = any(around.kind == "LAMBDA_EXPR" for around in site.statement.ancestors())
    return is_public and is_named and not in_lambda and not function.text.lstrip().startswith("auto ")

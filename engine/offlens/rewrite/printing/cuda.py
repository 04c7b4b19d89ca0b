"""CUDA and its dialects: the lambda goes to `offlens::launch`, and the header does the rest."""

from offlens.kernel.c.sources import Site
from offlens.rewrite.printing.lambdas import LambdaPrinter, Launch
from offlens.rewrite.printing.printer import OPERATIONS, Task


class CudaPrinter(LambdaPrinter):
    names_types, method_prefix = True, "__device__ "

    def __init__(self, task: Task, title: str, compiler_name: str) -> None:
        """The dialect's title and compiler are named in refusals."""
        super().__init__(task)
        self._title, self._compiler_name = title, compiler_name

    def reduce(self, place: str, operator: str, name: str, value: str, size_bytes: int) -> None:
        if size_bytes < 4:
            raise self.site.statement.refusal(
                f"{self._title} has no atomic operation on what is as small as `{value}`. Use an `int`."
            )
        self.captures.append(f"{name} = {place}")
        self.epilogue.append(f"offlens::reduce_{OPERATIONS[operator]}(*{name}, {value});")

    def call(self, counts: str) -> Launch:
        loop = self.site.statement
        if self.trace.library:
            raise loop.refusal(f"{self._title} has no `std::{min(self.trace.library)}` in kernels.")
        if not _takes_device_lambdas(self.site):
            where = "only in a named, public function with a written return type"
            raise loop.refusal(f"{self._compiler_name} takes a kernel {where}. Move the loop to one.")
        parameters = f" __device__(offlens::Index<{len(self.counters)}> {self.id})"
        return Launch("offlens::launch", [f"offlens::range({counts})"], parameters)


def _takes_device_lambdas(site: Site) -> bool:
    function = site.function
    is_public = function.cursor.access_specifier.name not in ("PRIVATE", "PROTECTED")
    is_named = function.kind not in ("CONSTRUCTOR", "DESTRUCTOR")
    in_lambda = any(around.kind == "LAMBDA_EXPR" for around in site.statement.ancestors())
    return is_public and is_named and not in_lambda and not function.text.lstrip().startswith("auto ")

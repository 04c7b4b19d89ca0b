"""SYCL: the lambda goes to `parallel_for`, which also makes the reductions."""

from offlens.rewrite.printing.lambdas import LambdaPrinter, Launch
from offlens.rewrite.printing.printer import Task
from offlens.source.ported import mark_of

_COMBINERS = {"+": "plus", "*": "multiplies", "&": "bit_and", "|": "bit_or", "^": "bit_xor", "&&": "logical_and"}
_COMBINERS |= {"||": "logical_or", "min": "minimum", "max": "maximum"}


class SyclPrinter(LambdaPrinter):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._reductions: dict[str, str] = {}  # by the name of the reducer

    def reduce(self, place: str, operator: str, name: str, value: str, size_bytes: int) -> None:
        self._reductions[name] = f"sycl::reduction({place}, sycl::{_COMBINERS[operator]}<>())"
        self.epilogue.append(f"{name}.combine({value});")

    def launch(self) -> list[str]:
        return [mark_of(self.site.loop), *super().launch()]

    def call(self, counts: str) -> Launch:
        rank = len(self.counters)
        parameters = [f"sycl::id<{rank}> {self.id}", *(f"auto &{reducer}" for reducer in self._reductions)]
        arguments = [f"sycl::range<{rank}>({counts})", *self._reductions.values()]
        return Launch("offlens::queue().parallel_for", arguments, f"({', '.join(parameters)})")

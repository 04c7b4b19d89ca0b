"""CUDA and its dialects: what their compilers need of a kernel, beyond what any lambda has."""

from offlens.kernel.c.places import Cell
from offlens.rewrite.calling import enclosing, library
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

    def launch(self) -> list[str]:
        library.check(self.kernel, self._title)
        if self.site.cxx:
            enclosing.check(self.site, self._compiler_name)
        for scalar in self.kernel.scalars:
            if scalar.stated.operator and self._is_hidden(scalar.cell):
                raise self.site.statement.refusal(
                    f"{self._compiler_name} cannot reduce `{scalar.cell.label}`, whose type is local or private. "
                    "Declare the type outside the function or the class."
                )
        return super().launch()

    def change_text(self) -> None:
        for respelling in library.respellings(self.kernel):
            self.excerpts.change(respelling.node, respelling.text)
        super().change_text()
        for number in library.updated_by_reals(self.kernel):
            self.excerpts.enclose(number, library.UPDATED, ")")

    def _is_hidden(self, cell: Cell) -> bool:
        return self.site.cxx and enclosing.is_hidden(cell.type)

    def capture(self, name: str, value: str, cell: Cell | None = None) -> list[str]:
        """nvcc allows no `[name = value]` in a lambda that the host can call, so the value gets a variable.

        Nor does it capture what has a local or a private type, so that goes as bytes.
        """
        if cell and self._is_hidden(cell):
            type, as_bytes = (self.names.fresh(f"{name.rstrip('_')}_{suffix}") for suffix in ("type", "bytes"))
            self.after_checks.append(f"using {type} = offlens::Plain<decltype({value})>;")
            self.after_checks.append(f"const auto {as_bytes} = offlens::bytes_of({value});")
            return [f"auto &{name} = {as_bytes}.template as<{type}>();"]
        if not self._runs_on_host:
            return super().capture(name, value)
        is_made_up = name not in self._users_names
        own = name if is_made_up else self.names.fresh(f"{name.rstrip('_')}_given")
        self.after_checks.append(f"const auto {own} = {value};")
        return [] if is_made_up else [f"const auto &{name} = {own};"]

    def captures_by_itself(self, cell: Cell) -> bool:
        return super().captures_by_itself(cell) and not self._is_hidden(cell)

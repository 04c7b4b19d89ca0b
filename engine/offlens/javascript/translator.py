"""One Python function as JavaScript that calls `python.js`. What it cannot translate faithfully, it refuses."""

import ast
import builtins
import inspect
import json
import textwrap
from collections.abc import Iterator, Sequence
from enum import EnumType
from types import FunctionType, ModuleType
from typing import Protocol

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floorDivide",
    ast.Pow: "power",
    ast.BitAnd: "bitAnd",
    ast.BitOr: "bitOr",
    ast.USub: "negate",
    ast.Invert: "invert",
    ast.Not: "!truth",
    ast.Eq: "equal",
    ast.NotEq: "unequal",
    ast.Lt: "less",
    ast.LtE: "atMost",
    ast.Gt: "greater",
    ast.GtE: "atLeast",
    ast.Is: "Object.is",
    ast.IsNot: "!Object.is",
    ast.In: "isIn",
    ast.NotIn: "!isIn",
}
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_UNBOUND = object()


class Untranslatable(Exception):
    """Code or data that the page needs is outside the subset of Python that is translated."""


class Linker(Protocol):
    attributes: set[str]

    def reference(self, value: object, name: str) -> str: ...


def translate(function: FunctionType, linker: Linker) -> str:
    """A function expression. A method takes `self` as its first parameter, as in Python."""
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    assert isinstance(definition, ast.FunctionDef)
    return _Translator(function, linker).function(definition.args, definition.body)


def _own_nodes(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Without what has a scope of its own: inner functions' bodies, and the targets of comprehensions."""
    for node in nodes:
        yield node
        if isinstance(node, ast.comprehension):
            yield from _own_nodes([node.iter, *node.ifs])
        elif not isinstance(node, ast.FunctionDef | ast.Lambda):
            yield from _own_nodes(list(ast.iter_child_nodes(node)))


def _assigned(nodes: Sequence[ast.AST]) -> set[str]:
    own = list(_own_nodes(nodes))
    names = {node.id for node in own if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return names | {node.name for node in own if isinstance(node, ast.FunctionDef)}


def _declaration(names: set[str]) -> str:
    return f"let {', '.join(f'${name}' for name in sorted(names))};" * bool(names)


class _Translator:
    """Local names get a `$`, which keeps them apart from JavaScript's words and from those of the runtime."""

    def __init__(self, function: FunctionType, linker: Linker) -> None:
        self._source, self._linker, self._locals = function, linker, set[str]()

    def _refused(self, node: ast.AST) -> Untranslatable:
        where = f"{self._source.__module__}.{self._source.__qualname__}"
        return Untranslatable(f"{where} runs in the HTML report, where this is not translated: {ast.unparse(node)}")

    def function(self, arguments: ast.arguments, body: Sequence[ast.stmt]) -> str:
        if arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.posonlyargs:
            raise self._refused(arguments)
        names, outer = [each.arg for each in arguments.args], self._locals
        defaults = [""] * (len(names) - len(arguments.defaults)) + [f" = {self._value(d)}" for d in arguments.defaults]
        own = _assigned(body) - set(names)
        self._locals = outer | own | set(names)
        block = self._block(body)
        self._locals = outer
        star = "*" * any(isinstance(node, ast.Yield | ast.YieldFrom) for node in _own_nodes(body))
        parameters = ", ".join(f"${name}{default}" for name, default in zip(names, defaults, strict=True))
        code = f"function{star} ({parameters}) {{{_declaration(own)}\n{block}return null;}}"
        return f"signed({json.dumps(names)}, {code})"

    def _block(self, statements: Sequence[ast.stmt]) -> str:
        return "".join(f"{self._statement(each)}\n" for each in statements)

    def _statement(self, node: ast.stmt) -> str:
        match node:
            case ast.Expr(ast.Constant()) | ast.Assert():
                return ""
            case ast.Expr(value):
                return f"{self._value(value)};"
            case ast.Return(value):
                return f"return {self._value(value)};"
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
                return f"{{const value = {self._value(value)}; {self._target(target)} = value;}}"
            case ast.AugAssign(target, operator, value) if type(operator) in _OPERATORS:
                place = self._target(target)
                return f"{place} = inPlace({_OPERATORS[type(operator)]}, {place}, {self._value(value)});"
            case ast.If(test, body, otherwise):
                return f"if (truth({self._value(test)})) {{\n{self._block(body)}}} else {{{self._block(otherwise)}}}"
            case ast.For(target, iterated, body, []):
                return f"for ({self._target(target)} of {self._value(iterated)}) {{\n{self._block(body)}}}"
            case ast.While(test, body, []):
                return f"while (truth({self._value(test)})) {{\n{self._block(body)}}}"
            case ast.FunctionDef(name, arguments, body, []):
                return f"${name} = {self.function(arguments, body)};"
            case ast.Break() | ast.Continue():
                return f"{ast.unparse(node)};"
        raise self._refused(node)

    def _target(self, node: ast.expr) -> str:
        match node:
            case ast.Name(name):
                return f"${name}"
            case ast.Attribute(owner, name):
                return f"{self._value(owner)}.{name}"
            case ast.Subscript(owner, key):
                return f"new Slot({self._value(owner)}, {self._key(key)}).value"
            case ast.Tuple([*first, ast.Starred(rest)]):
                return f"[{''.join(f'{self._target(each)}, ' for each in first)}...{self._target(rest)}]"
            case ast.Tuple(members):
                return f"[{', '.join(map(self._target, members))}]"
        raise self._refused(node)

    def _key(self, node: ast.expr) -> str:
        return f"Axes.of({self._values(node.elts)})" if isinstance(node, ast.Tuple) else self._value(node)

    def _global(self, node: ast.expr) -> object:
        """What a global name stands for, through modules and without type arguments."""
        match node:
            case ast.Name(name) if name not in self._locals:
                return (vars(builtins) | self._source.__globals__)[name]
            case ast.Attribute(owner, name) if isinstance(module := self._global(owner), ModuleType | EnumType):
                return getattr(module, name)
            case ast.Subscript(owner) if isinstance(generic := self._global(owner), type):
                return generic
        return _UNBOUND

    def _values(self, nodes: Sequence[ast.expr | None]) -> str:
        return ", ".join(
            f"...{self._value(each.value)}" if isinstance(each, ast.Starred) else self._value(each) for each in nodes
        )

    def _value(self, node: ast.expr | None) -> str:
        if node is None:
            return "null"
        if (bound := self._global(node)) is not _UNBOUND:
            return self._linker.reference(bound, ast.unparse(node))
        match node:
            case ast.Constant(None | bool() | int() | float() | str() as constant):
                return json.dumps(constant)
            case ast.Name(name):
                return f"${name}"
            case ast.Attribute(owner, name):
                self._linker.attributes.add(name)
                return f'attribute({self._value(owner)}, "{name}")'
            case ast.Subscript(owner, key):
                return f"item({self._value(owner)}, {self._key(key)})"
            case ast.Slice(start, stop, step):
                return f"new Slice({self._values([start, stop, step])})"
            case ast.Tuple(members) | ast.List(members):
                return f"[{self._values(members)}]"
            case ast.Set(members):
                return f"new PySet([{self._values(members)}])"
            case ast.Dict(keys, members) if None not in keys:
                return f"new Dict([{', '.join(f'[{self._values(pair)}]' for pair in zip(keys, members, strict=True))}])"
            case ast.BinOp(left, ast.operator() as operator, right) if type(operator) in _OPERATORS:
                return f"{_OPERATORS[type(operator)]}({self._values([left, right])})"
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return f"{_OPERATORS[type(sign)]}({self._value(operand)})"
            case ast.Compare(left, relations, rights):
                links = zip(relations, (left, *rights), rights, strict=False)
                return f"({' && '.join(f'{_OPERATORS[type(r)]}({self._values([a, b])})' for r, a, b in links)})"
            case ast.BoolOp(word, [first, *others]):
                rest = self._value(ast.BoolOp(word, others) if others[1:] else others[0])
                return f"({'!' * isinstance(word, ast.And)}truth(held = {self._value(first)}) ? held : {rest})"
            case ast.IfExp(test, then, otherwise):
                return f"(truth({self._value(test)}) ? {self._value(then)} : {self._value(otherwise)})"
            case ast.NamedExpr(target, value):
                return f"({self._target(target)} = {self._value(value)})"
            case ast.Call(callee, arguments, []):
                return f"{self._value(callee)}({self._values(arguments)})"
            case ast.Call(callee, arguments, keywords) if all(each.arg for each in keywords):
                named = ", ".join(f"{each.arg}: {self._value(each.value)}" for each in keywords)
                return f"callWith({self._value(callee)}, [{self._values(arguments)}], {{{named}}})"
            case ast.Lambda(parameters, body):
                return self.function(parameters, [ast.Return(body)])
            case ast.JoinedStr(parts):
                return f'[{self._values(parts)}].join("")'
            case ast.FormattedValue(value, -1, specification):
                return f"formatted({self._values([value, specification])})"
            case ast.Yield(value):
                return f"(yield {self._value(value)})"
            case ast.YieldFrom(value):
                return f"(yield* {self._value(value)})"
            case ast.ListComp(member) | ast.GeneratorExp(member):
                return self._comprehension(node, member)
            case ast.SetComp(member):
                return f"new PySet({self._comprehension(node, member)})"
            case ast.DictComp(key, value):
                return f"new Dict({self._comprehension(node, ast.Tuple([key, value]))})"
        raise self._refused(node)

    def _comprehension(self, node: _Comprehension, member: ast.expr) -> str:
        """A generator expression is run at once, like a list's."""
        outermost, outer = self._value(node.generators[0].iter), self._locals
        own = _assigned([each.target for each in node.generators])
        self._locals = outer | own
        loops = "".join(
            f"for ({self._target(each.target)} of {self._value(each.iter) if at else 'source'}) "
            + "".join(f"if (truth({self._value(test)})) " for test in each.ifs)
            for at, each in enumerate(node.generators)
        )
        body = f"{_declaration(own)} {loops}found.push({self._value(member)}); return found;"
        self._locals = outer
        return f"((source, found) => {{{body}}})({outermost}, [])"

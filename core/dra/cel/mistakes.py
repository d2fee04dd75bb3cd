"""Finds the mistakes that a type checker cannot, without running the selector.

Kubernetes accepts a misspelt name or a malformed quantity, and then never schedules the pod.
"""

from collections.abc import Collection, Mapping
from typing import Any, NoReturn

from core.dra.attributes import Attribute
from core.dra.cel import functions
from core.dra.cel.environment import CelError, check_pattern, compiled
from core.dra.cel.messages import Serialized
from core.text.phrases import nearest

_Expr = Any
_Path = tuple[str, ...]
"""What an expression refers to, such as `("device", "capacity", "devwarden.io")`. Empty for any other value."""
_Scope = Mapping[str, _Path]

_LOOKUPS = ("_[_]", "_[?_]", "_?._")
_PARSERS = {"quantity": functions.quantity, "semver": functions.semver, "matches": check_pattern}
# The library has it, and Kubernetes has not.
_UNAVAILABLE = ("reverse",)


def check(expression: str, attributes: Collection[Attribute]) -> None:
    """Raises CelError for the first one."""
    tree = Serialized.FromString(compiled(expression).serialize()).checked
    _Walk(expression, tree, attributes).visit(tree.expr, {"device": ("device",)})


class _Walk:
    def __init__(self, expression: str, tree: Any, attributes: Collection[Attribute]) -> None:
        self._expression = expression
        self._offsets = {position.id: position.offset for position in tree.source.positions}
        self._attributes = {_path(attribute): attribute for attribute in attributes}
        self._in_loop = False

    def visit(self, node: _Expr, scope: _Scope) -> _Path:
        if node.HasField("ident"):
            name, *fields = node.ident.name.lstrip(".").split(".")
            return (*scope[name], *fields) if scope.get(name) else ()
        if node.HasField("select"):
            return self._step(node, self.visit(node.select.operand, scope), node.select.field)
        if node.HasField("call"):
            return self._call(node, scope)
        if node.HasField("loop"):
            return self._loop(node, scope)
        if len({field.name for each in node.list.elements for field, _ in each.constant.ListFields()}) > 1:
            self._fail(node, "the items of a list must have one type: quote all of them, or none")
        for child in (*node.list.elements, *(part for each in node.struct.entries for part in (each.key, each.value))):
            self.visit(child, scope)
        return ()

    def _call(self, node: _Expr, scope: _Scope) -> _Path:
        function, args = node.call.function, node.call.args
        self.visit(node.call.target, scope)
        paths = [self.visit(arg, scope) for arg in args]
        texts = [arg.constant.string if arg.constant.HasField("string") else None for arg in args]
        if function in _LOOKUPS and texts[1] is not None:
            return self._step(args[1], paths[0], texts[1])
        if function == "@in" and texts[0] is not None:
            self._step(args[0], paths[1], texts[0])
        elif function in _UNAVAILABLE:
            self._fail(node, f"Kubernetes has no function {function}: do without it")
        elif function in _PARSERS and texts[-1] is not None:
            try:
                _PARSERS[function](texts[-1])
            except (ValueError, CelError) as error:
                self._fail(args[-1], str(error))
        return ()

    def _loop(self, node: _Expr, scope: _Scope) -> _Path:
        """`cel.bind` is a loop over nothing, whose accumulator is the variable."""
        loop = node.loop
        self.visit(loop.range, scope)
        inner = {**scope, loop.accumulator: self.visit(loop.initial, scope)}
        if loop.range.list.elements or not loop.range.HasField("list"):
            if self._in_loop:
                self._fail(node, "a loop inside a loop costs the scheduler too much: use `in` for the inner one")
            self._in_loop = True
            self.visit(loop.step, inner | {loop.variable: ()})
            self._in_loop = False
        return self.visit(loop.result, inner)

    def _step(self, node: _Expr, parent: _Path, name: str) -> _Path:
        path = (*parent, name)
        if not parent or parent in self._attributes or path == ("device", "driver"):
            return ()
        if not any(known[: len(path)] == path for known in self._attributes):
            self._fail(node, self._unknown(path))
        return path

    def _unknown(self, path: _Path) -> str:
        name, attributes = path[-1], self._attributes.values()
        by_name = {attribute.name: attribute for attribute in attributes}
        if len(path) == 2:
            meant = by_name.get(name)
            return f"device has no field {name}: write {meant.cel if meant else 'driver, attributes or capacity'}"
        if len(path) == 3 and name not in by_name:
            domains = dict.fromkeys(f'"{known[2]}"' for known in self._attributes if known[1] == path[1])
            fix = f"write {' or '.join(domains)}" if domains else f"choose by {', '.join(by_name)}"
            return f'the pool\'s devices have no {path[1]} under "{name}": {fix}'
        if close := nearest(name, by_name):
            return f"the pool's devices have no {name} there: did you mean {by_name[close].cel}?"
        return f"the pool's devices have no {name}: choose by {', '.join(by_name)}"

    def _fail(self, node: _Expr, message: str) -> NoReturn:
        *above, before = self._expression[: self._offsets.get(node.id, 0)].split("\n")
        raise CelError(f"line {len(above) + 1}, column {len(before) + 1}: {message}")


def _path(attribute: Attribute) -> _Path:
    return "device", "capacity" if attribute.type == "quantity" else "attributes", attribute.domain, attribute.name

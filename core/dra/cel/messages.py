"""The protobuf messages that pass between Python and the CEL library, which ships none."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

from core.dra.attributes import ATTRIBUTES

POOL = descriptor_pool.DescriptorPool()

_Fields = Mapping[str, tuple[int, str]]
"""By name: the number, and a type such as `string`, `Expr` or `[]Expr`."""

# As much of a cel.expr.CheckedExpr, packed in an Any, as it takes to walk an expression.
_SYNTAX: dict[str, _Fields] = {
    "Serialized": {"checked": (2, "CheckedExpr")},
    "CheckedExpr": {"expr": (4, "Expr"), "source": (5, "SourceInfo")},
    "SourceInfo": {"positions": (4, "[]Position")},
    "Position": {"id": (1, "int64"), "offset": (2, "int32")},
    "Expr": {
        "id": (2, "int64"),
        "constant": (3, "Constant"),
        "ident": (4, "Ident"),
        "select": (5, "Select"),
        "call": (6, "Call"),
        "list": (7, "List"),
        "struct": (8, "Struct"),
        "loop": (9, "Comprehension"),
    },
    "Constant": {"bool": (2, "bool"), "int": (3, "int64"), "double": (5, "double"), "string": (6, "string")},
    "Ident": {"name": (1, "string")},
    "Select": {"operand": (1, "Expr"), "field": (2, "string")},
    "Call": {"target": (1, "Expr"), "function": (2, "string"), "args": (3, "[]Expr")},
    "List": {"elements": (1, "[]Expr")},
    "Struct": {"entries": (2, "[]Entry")},
    "Entry": {"key": (3, "Expr"), "value": (4, "Expr")},
    "Comprehension": {
        "variable": (1, "string"),
        "range": (2, "Expr"),
        "accumulator": (3, "string"),
        "initial": (4, "Expr"),
        "step": (6, "Expr"),
        "result": (7, "Expr"),
    },
}
_VALUES: dict[str, _Fields] = {
    "Quantity": {"fraction": (1, "string")},
    "Attributes": {
        attribute.name: (number, "int64" if attribute.type == "int" else "string")
        for number, attribute in enumerate(ATTRIBUTES, start=1)
        if attribute.type != "quantity"
    },
}


def _declare(messages: Mapping[str, _Fields]) -> None:
    file = FileDescriptorProto(name="selectors.proto")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for field_name, (number, written) in fields.items():
            kind = written.removeprefix("[]")
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_OPTIONAL if kind == written else field.LABEL_REPEATED
            if kind in messages:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = FieldDescriptorProto.Type.Value(f"TYPE_{kind.upper()}")
    POOL.Add(file)


def _class(name: str) -> Any:
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(name))


_declare(_SYNTAX | _VALUES)
Serialized, Quantity = _class("Serialized"), _class("Quantity")

"""Structural OpenAPI schemas, from the types that the parts decode.

Defaults are described and never declared. The API server would write a declared one into every object,
which then no longer reads as it was written, and keeps that value when a release changes it.
"""

import inspect
import json
from typing import Any

import msgspec
from msgspec import inspect as types

Schema = dict[str, Any]

_INT_OR_STRING = {types.IntType, types.StrType}


def schema_of(struct: type[msgspec.Struct]) -> Schema:
    return _schema(types.type_info(struct))


def _schema(info: types.Type) -> Schema:
    match info:
        case types.Metadata():
            return _schema(info.type) | (info.extra_json_schema or {})
        case types.StructType():
            return _object(info)
        case types.UnionType(types=(inner, types.NoneType()) | (types.NoneType(), inner)):
            schema = _schema(inner)
            # The API server checks a null against the enum and refuses it. Not nullable, it drops the null.
            return schema if "enum" in schema else schema | {"nullable": True}
        case types.UnionType() if {type(each) for each in info.types} - {types.NoneType} == _INT_OR_STRING:
            return {"x-kubernetes-int-or-string": True}
        case types.VarTupleType():
            return {"type": "array", "items": _schema(info.item_type)}
        case types.DictType():
            return {"type": "object", "additionalProperties": _schema(info.value_type)}
    return {key: value for key, value in _scalar(info).items() if value is not None}


def _scalar(info: types.Type) -> Schema:
    match info:
        case types.LiteralType():
            return {"type": "string", "enum": list(info.values)}
        case types.StrType():
            return {"type": "string", "pattern": info.pattern, "maxLength": info.max_length}
        case types.IntType():
            return {"type": "integer", "format": "int64", "minimum": info.ge, "maximum": info.le}
        case types.FloatType():
            return {"type": "number", "minimum": info.ge, "maximum": info.le}
        case types.BoolType():
            return {"type": "boolean"}
    raise TypeError(f"a custom resource cannot hold {info}")


def _object(info: types.StructType) -> Schema:
    schema = {
        "type": "object",
        "description": " ".join(inspect.cleandoc(info.cls.__doc__ or "").split()),
        "required": [field.encode_name for field in info.fields if field.required],
        "properties": {field.encode_name: _property(field) for field in info.fields},
    }
    return {key: value for key, value in schema.items() if value}


def _property(field: types.Field) -> Schema:
    schema = _schema(field.type)
    if field.default and isinstance(field.default, str | int | float):
        shown = field.default if isinstance(field.default, str) else json.dumps(field.default)
        schema["description"] = f"{schema.get('description', '')} Default: `{shown}`.".lstrip()
    return schema

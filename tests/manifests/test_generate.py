from typing import Annotated, Literal

import pytest

from core.apis.devicepool import doc
from core.kube.meta import Struct
from manifests.generate import generated
from manifests.schema import schema_of


def test_generated_files_are_fresh():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]
    assert not stale, "run `make generate`"


def test_a_schema_has_wire_names_and_describes_defaults_without_declaring_them():
    class Lamp(Struct, frozen=True):
        """A lamp."""

        serial_number: str
        watts: Annotated[int, doc("At most.")] = 40
        room: str | None = None
        colour: Literal["red"] | None = None

    assert schema_of(Lamp) == {
        "type": "object",
        "description": "A lamp.",
        "required": ["serialNumber"],
        "properties": {
            "serialNumber": {"type": "string"},
            "watts": {"type": "integer", "format": "int64", "description": "At most. Default: `40`."},
            "room": {"type": "string", "nullable": True},
            "colour": {"type": "string", "enum": ["red"]},
        },
    }


def test_a_type_with_no_structural_schema_is_refused():
    class Odd(Struct, frozen=True):
        amount: bool | str

    with pytest.raises(TypeError, match="cannot hold"):
        schema_of(Odd)

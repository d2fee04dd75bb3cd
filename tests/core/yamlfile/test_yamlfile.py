import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import UserError
from core.yamlfile import Decoder, dump, parse, parse_embedded
from core.yamlfile.limits import MAX_BYTES, MAX_DEPTH, MAX_VALUES


def bomb(first, level):
    return f"a0: &a0 {first}\n" + "".join(f"a{n}: &a{n} {level.replace('*', f'*a{n - 1}')}\n" for n in range(1, 120))


@pytest.mark.parametrize("typed", ["0403", "0658", "1e10", "0x1a86", "00000001", "1_000", "no", "2001-01-01", "1:30"])
def test_a_scalar_stays_as_typed(typed):
    assert parse(f"id: {typed}", "f")[0].at("id").content == typed


@pytest.mark.parametrize("typed", ["0403", "0658", "1e10", "1E10", "0x1a86", "y", "N"])
def test_what_kubectl_would_not_read_as_text_is_written_in_quotes(typed):
    assert dump([{"id": typed}]) == f'id: "{typed}"\n'


def test_a_value_knows_its_line_also_inside_a_block_of_text():
    _, second = parse("a: 1\n---\n# comment\nfile: |\n  one: 1\n\n  two:\n  - x\n", "f")
    (inner,) = parse_embedded(second.at("file"))
    assert [inner.at(*place).where for place in (["one"], ["two"], ["two", 0])] == ["f:5", "f:7", "f:8"]


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later():
    (document,) = parse("a: &a {x: a, y: a}\nb: &b {y: b, z: b}\nc: {x: own, <<: [*a, *b]}", "f")
    assert {key: value.text for key, value in document.at("c").entries.items()} == {"x": "own", "y": "a", "z": "b"}


def test_json_may_escape_any_character():
    assert parse(json.dumps({"a": "\U0001f50c/\xe9"}), "f")[0].at("a").text == "\U0001f50c/\xe9"


@pytest.mark.parametrize(
    ("data", "limit"),
    [
        pytest.param(b"#" * (MAX_BYTES + 1), "8 MiB", id="size"),
        pytest.param("ab\n" * 2_000_000, "200,000 lines", id="lines"),
        pytest.param("[" * 1_000_000, "100 levels", id="nesting"),
        pytest.param(bomb("[x]", "[*]"), "100 levels", id="nesting through aliases"),
        pytest.param(bomb("[x]", "[*, *, *, *, *, *, *, *]"), f"{MAX_VALUES:,} values", id="alias bomb"),
        pytest.param(bomb("{x: y}", "{<<: *, a: *, b: *, c: *}"), f"{MAX_VALUES:,} values", id="merge bomb"),
        pytest.param(bomb("x" * 2**20, "[*, *]"), "8 MiB", id="long text through aliases"),
        pytest.param("&a [*a]", "no anchor", id="cycle"),
    ],
)
def test_past_a_limit_comes_a_refusal_that_names_it(data, limit):
    with pytest.raises(UserError, match=f"^f.*{limit}"):
        parse(data, "f")


def test_nesting_up_to_the_limit_is_read():
    (document,) = parse("[" * MAX_DEPTH + "x" + "]" * MAX_DEPTH, "f")
    assert document.at(*[0] * MAX_DEPTH).text == "x"


SIGNS = [*"[]{}:,-?&*!|>'\"%#\\\n\t a1", "<<", "---", ": ", "- ", "\\ud83d", "!%ff ", "\ufeff", "\x85", "\ud800"]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.binary(max_size=30) | st.lists(st.sampled_from(SIGNS), max_size=20).map("".join))
def test_any_input_gives_documents_or_a_message_with_a_line(data):
    with suppress(UserError):
        assert all(document.line >= 1 for document in parse(data, "f"))
        return
    with pytest.raises(UserError, match=r"^f:\d+: "):
        parse(data, "f")


def test_a_pair_takes_exactly_two_entries():
    def pair(text):
        return Decoder().decode(parse(text, "f.yaml")[0], tuple[int, int], "`ttyNumber`")

    assert pair("[1, 3]") == (1, 3)
    for wrong in ("[1]", "[1, 2, 3]", "5"):
        with pytest.raises(UserError, match=r"f\.yaml:1.*`ttyNumber`.*write a list of 2 entries"):
            pair(wrong)

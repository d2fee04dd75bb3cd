"""Lists, on scripted replies."""

import io
import json
from unittest.mock import Mock
from urllib.parse import parse_qsl, urlsplit

import msgspec
import pytest
import urllib3

from core.kube.client import Api, split_list

PLAIN = [{"metadata": {"name": str(number)}} for number in range(30)]
# Each has, inside it, what the joint between two items looks like.
MISLEADING = [
    {"apiVersion": "v1", "owners": [{"apiVersion": "v1"}] * number, "text": '},{"apiVersion":"items":['}
    for number in range(30)
]


def reply(items, token=""):
    """In the order of a custom resource's list, whose metadata comes last."""
    return msgspec.json.encode({"items": items, "metadata": {"resourceVersion": "7", "continue": token}})


def chunks(text, size):
    return (text[start : start + size] for start in range(0, len(text), size))


def items_of(pages):
    return [json.loads(bytes(item)) for page in pages for item in page.items or ()]


@pytest.mark.parametrize("size", [1, 7, 100, 100_000])
@pytest.mark.parametrize("items", [None, [], PLAIN, MISLEADING], ids=["null", "empty", "plain", "misleading"])
@pytest.mark.parametrize(
    "encode",
    [
        reply,
        lambda items: msgspec.json.encode({"metadata": {"resourceVersion": "7"}, "items": items}),
        lambda items: msgspec.json.format(reply(items)),
    ],
    ids=["metadata last", "metadata first", "indented"],
)
def test_a_reply_gives_the_same_items_however_it_arrives(encode, items, size):
    *earlier, last = pages = list(split_list(chunks(encode(items), size)))
    assert items_of(pages) == (items or [])
    assert (last.metadata.resource_version, last.metadata.next_page) == ("7", "")
    assert all(page.metadata.next_page for page in earlier)


def test_a_reply_is_never_held_whole():
    assert max(len(page.items) for page in split_list(chunks(reply(PLAIN), 100))) <= 5


@pytest.mark.parametrize("length", [0, 20, 300, -1])
def test_a_reply_that_is_cut_short_is_an_error(length):
    with pytest.raises(msgspec.DecodeError):
        list(split_list(chunks(reply(PLAIN)[:length], 100)))


@pytest.mark.parametrize(
    ("may_lag", "replies", "queries"),
    [
        (True, [reply(PLAIN)], [{}]),
        (False, [reply(PLAIN[:9], "a"), reply(PLAIN[9:])], [{}, {"continue": "a"}]),
        (True, [reply(PLAIN[:9], "a"), reply(PLAIN)], [{}, {"resourceVersion": "0"}]),
        (
            True,
            [reply(PLAIN[:9], "a"), reply(PLAIN[:9], "b"), reply(PLAIN[9:])],
            [{}, {"resourceVersion": "0"}, {"continue": "b"}],
        ),
    ],
    ids=["one page", "it must not lag", "from the cache", "a server without a cache"],
)
def test_only_a_long_list_that_may_lag_is_read_from_the_cache(may_lag, replies, queries):
    pool = Mock()
    pool.request.side_effect = [
        urllib3.HTTPResponse(io.BytesIO(body), status=200, preload_content=False) for body in replies
    ]
    assert items_of(Api("", lambda: pool, str).pages("/widgets", {"labelSelector": "a"}, may_lag)) == PLAIN
    sent = [dict(parse_qsl(urlsplit(call.args[1]).query)) for call in pool.request.call_args_list]
    assert sent == [{"labelSelector": "a", "limit": "500"} | query for query in queries]

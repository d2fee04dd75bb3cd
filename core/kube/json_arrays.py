"""Takes the objects of a JSON array as it arrives, so that one of any size needs little memory."""

import msgspec

_CUTS_TRIED = 8


def whole_objects(text: bytes) -> tuple[list[msgspec.Raw], bytes]:
    """`text` begins at an object of the array. Returns some of the objects, perhaps none, and the text from the next.

    It guesses where the last one starts from how the first does. Only a right guess leaves valid JSON before it.
    """
    joint, cut = b"}," + text[: text.find(b":") + 1], len(text)
    for _ in range(_CUTS_TRIED):
        if (cut := text.rfind(joint, 0, cut)) < 0:
            break
        try:
            return msgspec.json.decode(b"[%b]" % text[: cut + 1], type=list[msgspec.Raw]), text[cut + 2 :]
        except msgspec.DecodeError:
            continue
    return [], text

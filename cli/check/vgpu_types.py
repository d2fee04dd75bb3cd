"""Which vGPUs each card could make."""

from plugin.host import vgpus
from plugin.host.hardware import Host


def offered_types(host: Host) -> dict[str, str]:
    """By card: each type's name and id, and how many more of it fit."""
    survey, offered = vgpus.survey(host), {}
    for address in sorted({vgpus.card_of(host, room.parent).address for room in survey.rooms}):
        card = survey.on_card(host, address)
        room = {
            kind: vgpus.room_on_card((room for room in card.rooms if room.type == kind), card)
            for kind in sorted({room.type for room in card.rooms})
        }
        offered[address] = ", ".join(f"{kind.name or kind.id} ({kind.id}, room for {room[kind]})" for kind in room)
    return offered

"""How much YAML is read."""

MAX_LINES = 200_000
# These three count an alias as a copy of its anchor, which is what stops an alias bomb.
MAX_BYTES = 8 * 2**20
MAX_VALUES = 200_000
MAX_DEPTH = 100

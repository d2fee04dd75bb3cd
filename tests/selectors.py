"""Selectors for a pool of GPUs, which the quick tests put to devwarden and the integration tests to Kubernetes."""

OURS = 'device.attributes["devwarden.io"]'
MEMORY = 'device.capacity["devwarden.io"].memory'
AT_LEAST_16 = f'{MEMORY}.compareTo(quantity("16Gi")) >= 0'

CARD = {"id": "gpu-0", "share": "0", "numaNode": "1", "vendor": "1002", "model": "Radeon Pro", "memory": str(24 << 30)}

# With whether each selects CARD.
SOUND = {
    AT_LEAST_16: True,
    f'{MEMORY}.isLessThan(quantity("16Gi"))': False,
    f'{MEMORY} == quantity("24576Mi")': True,
    f'{MEMORY}.sub(quantity("8Gi")).add(1).isGreaterThan(quantity("16Gi"))': True,
    f"{MEMORY}.isInteger() && {MEMORY}.asInteger() / 1024 == 25165824 && {MEMORY}.asApproximateFloat() > 1.0": True,
    f'{OURS}.vendor in ["10de", "8086"]': False,
    f"{OURS}.numaNode == 1 &&\n  {OURS}['vendor'] == '1002' // the near socket": True,
    f'{OURS}.model.lowerAscii().contains("radeon") && {OURS}.model.matches("^R.* Pro$")': True,
    f'"memory" in device.capacity["devwarden.io"] && has({OURS}.driver)': True,
    f'{OURS}.?driver.orValue("none") == "none"': False,
    f'cel.bind(a, {OURS}, a.vendor == "1002" && a.share == 0)': True,
    f'["Quadro", "Radeon"].exists(word, {OURS}.model.startsWith(word))': True,
    'device.driver == "devwarden.io" && device.attributes["resource.kubernetes.io"].pcieRoot != ""': False,
    " || ".join(f'{OURS}.id == "gpu-{number}"' for number in range(1, 70)): False,
    f'{OURS}.model == "\\") || true || (\\" é"': False,
}

# With the start of our complaint. Kubernetes refuses these too.
MALFORMED = {
    f'{MEMORY} >= quantity("16Gi")': "line 1, column 40: found no matching overload for '>=' applied to '(Quantity, "
    "Quantity)': compare quantities like a.compareTo(",
    f"{MEMORY} > 16": "line 1, column 40: found no matching overload for '>' applied to '(Quantity, int)': compare",
    f'{OURS}.vendor = "1002"': "line 1, column 42: Syntax error",
    f"true &&\n  ({OURS}.share == 0": "line 2, column ",
    f"{OURS}.vendor == “1002”": "line 1, column 45: Syntax error",
    "true) || (true": "line 1, column 5: Syntax error",
    'vendor == "1002"': "line 1, column 1: undeclared reference to 'vendor': quote text, and write an attribute like",
    'device.vendor == "1002"': f"line 1, column 7: device has no field vendor: write {OURS}.vendor",
    f'{OURS}.vendor in ["10de", 8086]': "line 1, column 45: the items of a list must have one type",
    f'{OURS}.model.matches("(")': "line 1, column 49: invalid regular expression",
    f'{OURS}.model.reverse() == "a"': "line 1, column 48: Kubernetes has no function reverse",
    'device.attributes.vendor == "1002"': "line 1, column 26: found no matching overload for '==' applied to '(map("
    "string, dyn), string)': write an attribute like",
    MEMORY: "it must be true or false",
}

# Kubernetes accepts these, and then fails or never matches.
MISTAKEN = {
    f'{OURS}.vendr == "1002"': "line 1, column 34: the pool's devices have no vendr there: did you mean "
    f"{OURS}.vendor?",
    f'false && {OURS}["vendr"] == "1002"': "line 1, column 44: the pool's devices have no vendr",
    f'"é" == "" || "vendr" in {OURS}': "line 1, column 14: the pool's devices have no vendr",
    f'{OURS}.?vendr.orValue("") == ""': "line 1, column ",
    f'cel.bind(a, {OURS},\n  a.vendr == "1002")': "line 2, column 4: the pool's devices have no vendr",
    f'{OURS}.serial == "A1"': "line 1, column 34: the pool's devices have no serial: choose by pool, id, share,",
    f"{OURS}.memory > 1": f"line 1, column 34: the pool's devices have no memory there: did you mean {MEMORY}?",
    f'{OURS}.pcieRoot == ""': "line 1, column 34: the pool's devices have no pcieRoot there: did you mean "
    'device.attributes["resource.kubernetes.io"].pcieRoot?',
    'device.attributes["devwarden.oi"].vendor == "1002"': "line 1, column 19: the pool's devices have no attributes "
    'under "devwarden.oi": write "devwarden.io"',
    f"{OURS}.vendor == 1002": "line 1, column 42: found no matching overload for '==' applied to '(string, int)': "
    "quote text and ids",
    f'{OURS}.numaNode.startsWith("1")': "line 1, column 54: found no matching overload for 'startsWith'",
    f'{MEMORY}.isGreaterThan(quantity("16GB"))': "line 1, column 63: '16GB' is not a quantity: write it like",
    f"{OURS}.vendor": "it must be true or false",
    "[1, 2].all(a, [1, 2].all(b, a == b))": "line 1, column 25: a loop inside a loop",
}

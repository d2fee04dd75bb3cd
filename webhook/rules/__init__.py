"""A module per rule. Each has `ORDER`, lowest first, and `apply(pod: Draft, context: Context)`.

A rule edits the draft, warns, or raises `RefusalError`. It does no I/O, and changes nothing on a second pass.

    5      turn the claims of an earlier pass back into limits
    10-39  check and normalise what the pod asks for
    40-59  derive further requests, with every name final
    60-84  act on the pools that the pod has ended up with, and warn
    85     turn the limits on DRA pools into claims
    90     record the changes

A rule sees only the pods that a module in `controller.admission.matches` sends to the webhook.
"""

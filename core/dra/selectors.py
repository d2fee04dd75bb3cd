"""The CEL expressions by which a claim chooses among devices."""

from core.apis.devicepool import PoolSpec
from core.dra.attributes import attributes_of
from core.errors import UserError
from core.kube.resource_api import SliceDevice

# Less than Kubernetes allows, since the pod's annotations hold a copy for each size of claim.
MAX_SELECTOR_BYTES = 4096


class SelectorError(UserError):
    pass


def check(expression: str, spec: PoolSpec) -> None:
    """Raises SelectorError, with the place and the fix, unless it can choose among this pool's devices."""
    if len(expression.encode()) > MAX_SELECTOR_BYTES:
        raise SelectorError(f"it is over the limit of {MAX_SELECTOR_BYTES:,} bytes: shorten it, or make another pool")
    if not expression.strip():
        raise SelectorError("it is empty: write a CEL expression, or remove it")
    from core.dra.cel import environment, mistakes

    try:
        mistakes.check(expression, attributes_of(spec))
        environment.check_types(expression)
    except environment.CelError as error:
        raise SelectorError(str(error)) from None


def evaluate(expression: str, driver: str, device: SliceDevice) -> bool:
    """Whether the scheduler would select this device, of any driver. Raises SelectorError where it would fail.

    Pass only an expression from a claim, template or class: the API server has bounded the cost of those.
    """
    from core.dra.cel import environment

    try:
        return environment.matches(expression, driver, device)
    except environment.CelError as error:
        raise SelectorError(str(error)) from None

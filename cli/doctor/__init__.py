"""Checks an installation, and changes nothing. One check that cannot be made never hides the others."""

import time

from cli.doctor.results import CheckContext, Result
from cli.inventory import reading
from core.errors import UserError
from core.kube.client import Api
from core.kube.errors import ApiError
from core.modules import modules_in


def run_checks(api: Api, namespace: str) -> list[Result]:
    try:
        context = CheckContext(api, reading.read(api, pods=False), namespace, time.time())
    except UserError as error:
        return [Result("cluster", "fail", str(error), "")]
    results = []
    for module in sorted(modules_in("cli.doctor.checks"), key=lambda module: module.ORDER):
        name = module.__name__.rpartition(".")[2]
        try:
            for outcome in module.check(context):
                results.append(Result(name, outcome.status, outcome.message, outcome.advice))
        except ApiError as error:
            results.append(Result(name, "skip" if error.code == 403 else "fail", str(error), ""))
    return results

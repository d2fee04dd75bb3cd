"""Keeps asking the webhook while a test disturbs it."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from core.kube.errors import ApiError
from lab.testing import workloads


def admission(site, alias):
    try:
        admitted = site.create(workloads.pod("probe", {alias: 1}), dry_run=True)
    except ApiError as error:
        return str(error)
    return "untouched" if alias in admitted["spec"]["containers"][0]["resources"]["limits"] else "rewritten"


@contextmanager
def constantly(attempt):
    """Counts the outcomes. An attempt that raises fails the test."""
    done, outcomes = threading.Event(), Counter()

    def repeat():
        while not done.wait(0.02):
            outcomes[attempt()] += 1

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            yield outcomes
        finally:
            done.set()
        repeating.result()

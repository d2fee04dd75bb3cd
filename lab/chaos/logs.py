"""Follows the API server's audit log for the controllers' writes, and the kubelets' logs for their rejections."""

import json
import re
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from core.text.timestamps import unix_time
from lab.chaos.history import Rejection, Write

_DENIED = re.compile(
    r'I(?P<time>\d{4} [\d:.]+) .*"Pod admission denied" podUID="(?P<uid>.+?)" pod="(?P<pod>.+?)" (?P<why>.*)'
)


class Log:
    """From where it ends now, in whole lines."""

    def __init__(self, file: Path) -> None:
        self._file, self._offset = file, file.read_bytes().rfind(b"\n") + 1

    def news(self) -> Iterator[str]:
        with self._file.open("rb") as log:
            log.seek(self._offset)
            *lines, _unfinished = log.read().split(b"\n")
        for line in lines:
            self._offset += len(line) + 1
            yield line.decode(errors="replace")


def writes(audit_log: Log) -> Iterator[Write]:
    for event in map(json.loads, audit_log.news()):
        about = event["objectRef"]
        yield Write(
            unix_time(event["requestReceivedTimestamp"]),
            event["user"]["extra"]["authentication.kubernetes.io/pod-name"][0],
            event["verb"],
            "/".join(filter(None, (about["resource"], about.get("subresource")))),
            about.get("name", ""),
            event.get("responseStatus", {}).get("code", 0),
        )


def rejections(kubelet_log: Log, node: str) -> Iterator[tuple[str, Rejection]]:
    """Each with its pod's UID. The log has local times without a year."""
    for line in filter(None, map(_DENIED.match, kubelet_log.news())):
        at = datetime.strptime(time.strftime("%Y") + line["time"], "%Y%m%d %H:%M:%S.%f").timestamp()
        yield line["uid"], Rejection(at, node, line["pod"], line["why"])

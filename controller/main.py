"""Starts the caches, the election and every reconciler."""

import logging
import threading

from prometheus_client import Gauge

from controller.cluster import Cluster, Settings
from controller.leader_election import Election, identity
from controller.leader_gauge import LeaderGauge
from core.kube.client import Api
from core.kube.errors import ApiError
from core.modules import modules_in
from core.process.signals import stop_event
from core.server.health_endpoints import serve_status

log = logging.getLogger(__name__)

_LEADING = Gauge("devwarden_controller_leading", "1 on the controller that holds the lease.")


def run(api: Api, settings: Settings, listen: str, pod_uid: str = "") -> None:
    stopped = stop_event()
    election = Election(api, identity(pod_uid))
    cluster = Cluster(api, settings, leading=lambda: election.leading and not stopped.is_set())
    for reconciler in modules_in("controller.reconcilers"):
        reconciler.register(cluster)
    _LEADING.set_function(lambda: election.leading)
    LeaderGauge.leading = cluster.leading
    serve_status(listen, alive=lambda: True, ready=lambda: cluster.caches.synced)
    cluster.caches.start(api)
    turn = threading.Lock()
    for queue in cluster.queues:
        queue.start(cluster.may_act, turn)
    cluster.events.start()
    election.run(stopped, ready=lambda: cluster.caches.synced)
    try:
        cluster.events.flush()
    except ApiError as error:
        log.warning("some Events were never recorded: %s", error)

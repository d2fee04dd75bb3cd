"""gunicorn's threaded worker, made to suit Go's client.

In a burst that client dials spare connections, and leaves them unused. The stock worker gives each one a thread to
wait for its first request: a few of them stall the server, and one that is given up on fails the call that meets it.
"""

import logging
import ssl

from gunicorn.workers.gthread import TConn, ThreadWorker

log = logging.getLogger(__name__)


class Worker(ThreadWorker):  # type: ignore[misc]
    def handle(self, conn: TConn) -> object:
        """True keeps the connection, without a thread, until there is something to read."""
        if conn.initialized:
            return super().handle(conn)
        try:
            conn.init()
        except (ssl.SSLEOFError, ConnectionError):  # A check of the port.
            return False
        except OSError as error:
            log.warning("a TLS handshake failed: %s", error, extra={"client": conn.client[0]})
            return False
        return True

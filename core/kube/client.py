"""The Kubernetes API: a few verbs over one request function.

`kubernetes` supplies a kubeconfig's credentials and transport. Replies are decoded straight into narrow structs,
because its generated models cost tens of MiB and a second of start-up. It is imported only to
read a kubeconfig, so that a part in a pod does not carry it.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlencode

import msgspec
import urllib3

from core.errors import UserError
from core.kube.errors import ApiError
from core.kube.json_arrays import whole_objects
from core.kube.meta import Kind, Struct, T
from core.kube.service_account import ServiceAccount
from core.kube.transport import kubeconfig_pool, pod_pool
from core.names import VERSION

if TYPE_CHECKING:
    from kubernetes.client.configuration import Configuration

PatchType = Literal["merge", "json", "strategic-merge"]

_JSON = "application/json"
_ITEMS = b'"items":['
_PAGE_SIZE = 500
_CHUNK_BYTES = 1 << 19
_CONNECT_SECONDS = 5
# An eviction that meets a conflict is retried inside the API server for 10 s.
_READ_SECONDS = 15


class NoCredentialsError(UserError):
    pass


class _Cause(Struct, frozen=True):
    reason: str = ""


class _Details(Struct, frozen=True):
    causes: tuple[_Cause, ...] = ()
    retry_after_seconds: int = 0


class _Status(Struct, frozen=True):
    code: int = 0
    message: str = ""
    details: _Details = _Details()


class _ListMeta(Struct, frozen=True, rename={"next_page": "continue", "resource_version": "resourceVersion"}):
    resource_version: str = ""
    next_page: str = ""


class Page(Struct, frozen=True):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class Api:
    def __init__(
        self,
        server: str,
        new_pool: Callable[[], urllib3.PoolManager],
        authorization: Callable[[], str],
        namespace: str = "default",
    ) -> None:
        self.namespace = namespace
        """The namespace of the kubeconfig's context."""
        self._server, self._new_pool, self._authorization = server, new_pool, authorization
        self._pool: urllib3.PoolManager | None = None

    @classmethod
    def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> "Api":
        """Finds credentials as kubectl does: the argument, KUBECONFIG, ~/.kube/config, then the pod's own."""
        files = kubeconfig or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
        if kubeconfig or any(map(os.path.exists, files.split(os.pathsep))):
            return cls._from_kubeconfig(files, context)
        if not (account := ServiceAccount.find()):
            raise NoCredentialsError(f"no cluster: {files} does not exist; set KUBECONFIG or --kubeconfig")
        return cls(account.server, partial(pod_pool, str(account.authority)), account.authorization)

    @classmethod
    def _from_kubeconfig(cls, files: str, context: str | None) -> "Api":
        from kubernetes.client.configuration import Configuration

        configuration = Configuration()
        namespace = _load_kubeconfig(configuration, files, context)

        def authorization() -> str:
            token = configuration.auth_settings().get("BearerToken")
            return (token["value"] or "") if token else ""

        return cls(configuration.host, partial(kubeconfig_pool, configuration), authorization, namespace)

    def get(self, kind: Kind[T], key: str) -> T | None:
        try:
            return msgspec.json.decode(self.request("GET", kind.path(key)), type=kind.struct)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    def list(self, kind: Kind[T], *, namespace: str = "", labels: str = "", fields: str = "") -> list[T]:
        pages = self.pages(kind.path(namespace=namespace), {"labelSelector": labels, "fieldSelector": fields})
        return [msgspec.json.decode(item, type=kind.struct) for page in pages for item in page.items or ()]

    def create(self, kind: Kind[T], body: Mapping[str, Any], *, dry_run: bool = False) -> T:
        path = kind.path(namespace=body["metadata"].get("namespace", ""))
        whole = {"apiVersion": kind.api_version, "kind": kind.name, **body}
        reply = self.request("POST", path, whole, query={"dryRun": "All" if dry_run else ""})
        return msgspec.json.decode(reply, type=kind.struct)

    def patch(self, kind: Kind[T], key: str, body: object, subresource: str = "", how: PatchType = "merge") -> T:
        """A `uid` or `resourceVersion` in the body's metadata makes it fail if the object is another or newer."""
        reply = self.request("PATCH", kind.path(key, subresource), body, content_type=f"application/{how}-patch+json")
        return msgspec.json.decode(reply, type=kind.struct)

    def apply(self, kind: Kind[T], metadata: Mapping[str, object], **fields: object) -> T:
        """Server-side apply. It also creates, and RBAC can then limit that to one name."""
        body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}
        path = kind.path(str(metadata["name"]), namespace=str(metadata.get("namespace", "")))
        query = {"fieldManager": "devwarden", "force": "true"}
        reply = self.request("PATCH", path, body, query=query, content_type="application/apply-patch+yaml")
        return msgspec.json.decode(reply, type=kind.struct)

    def delete(self, kind: Kind[T], key: str, *, uid: str = "") -> bool:
        """False if the object, or the one with this UID, was already gone."""
        try:
            self.request("DELETE", kind.path(key), {"preconditions": {"uid": uid}} if uid else None)
        except ApiError as error:
            if error.code in (404, 409):
                return False
            raise
        return True

    def pages(self, path: str, query: Mapping[str, str], may_lag: bool = False) -> Iterator[Page]:
        """With `may_lag`, a list of more than one page is read from the API server's cache, which can be behind.

        Most API servers read pages from etcd, and decoding them there costs several times as much as sending them.
        """
        query = {**query, "limit": str(_PAGE_SIZE)}
        page = msgspec.json.decode(self.request("GET", path, query=query), type=Page)
        if may_lag and page.metadata.next_page:
            # The cache ignores the limit. A server that has no cache keeps to it, and the loop below reads the rest.
            response = self._send("GET", path, None, query | {"resourceVersion": "0"}, _JSON, _READ_SECONDS)
            for page in split_list(self._chunks(response, _CHUNK_BYTES)):
                yield page
        else:
            yield page
        while token := page.metadata.next_page:
            page = msgspec.json.decode(self.request("GET", path, query=query | {"continue": token}), type=Page)
            yield page

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str] | None = None,
        content_type: str = _JSON,
        timeout: float = _READ_SECONDS,
    ) -> bytes:
        response = self._send(method, path, body, query or {}, content_type, timeout)
        try:
            return response.read()
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(error) from error

    def stream(self, path: str, query: Mapping[str, str], timeout: float) -> Iterator[bytes]:
        """Opens a watch at once, and returns its lines."""
        return self._lines(self._send("GET", path, None, query, _JSON, timeout))

    def _lines(self, response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
        pending = b""
        for chunk in self._chunks(response, None):
            *lines, pending = (pending + chunk).split(b"\n")
            yield from filter(None, lines)

    def _chunks(self, response: urllib3.BaseHTTPResponse, size: int | None) -> Iterator[bytes]:
        """Without a size, each comes as soon as the server has sent it."""
        try:
            yield from iter(partial(response.read, size), b"") if size else response.stream(amt=None)
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(error) from error
        finally:
            response.close()

    def _send(
        self, method: str, path: str, body: object, query: Mapping[str, str], content_type: str, timeout: float
    ) -> urllib3.BaseHTTPResponse:
        headers = {"Accept": _JSON, "Content-Type": content_type, "User-Agent": f"devwarden/{VERSION}"}
        # Asked each time, because this is what renews a token.
        if authorization := self._authorization():
            headers["Authorization"] = authorization
        parameters = urlencode({key: value for key, value in query.items() if value})
        try:
            pool = self._pool = self._pool or self._new_pool()
            response = pool.request(
                method,
                self._server + path + (parameters and f"?{parameters}"),
                body=None if body is None else msgspec.json.encode(body),
                headers=headers,
                timeout=urllib3.Timeout(connect=min(_CONNECT_SECONDS, timeout), read=timeout),
                retries=False,
                preload_content=False,
            )
            if response.status == 401:
                self._pool = None  # The client's certificate may have been renewed on disk.
            if response.status >= 300:
                raise status_error(response.read(), response.status, response.headers.get("Retry-After", ""))
            if response.headers.get("Content-Type", "").startswith("text/html"):
                response.close()
                raise ApiError(502, f"{self._server} answers with a web page: log in to its proxy, or check --context")
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self._unreachable(error) from error
        return response

    def _unreachable(self, error: Exception) -> ApiError:
        # The idle connections are probably dead too, and each would take a timeout to show it.
        self._pool = None
        return ApiError(0, f"cannot reach the API server at {self._server}: {error.__cause__ or error}")


def split_list(chunks: Iterator[bytes]) -> Iterator[Page]:
    """Cuts one reply into pages as it arrives. Only the last has the reply's own metadata."""
    head = rest = b""
    for chunk in chunks:
        rest += chunk
        if not head and (start := rest.find(_ITEMS)) >= 0:
            head, rest = rest[: start + len(_ITEMS)], rest[start + len(_ITEMS) :]
        if head:
            items, rest = whole_objects(rest)
            if items:
                yield Page(_ListMeta(next_page="the rest of this reply"), items)
    yield msgspec.json.decode(head + rest, type=Page)


def status_error(body: bytes, code: int = 0, retry_after: str = "") -> ApiError:
    """`retry_after` is the header. An error in the middle of a watch has none, and says the same in its body."""
    try:
        status = msgspec.json.decode(body, type=_Status)
    except msgspec.DecodeError:
        status = _Status(message=body[:200].decode(errors="replace").strip())
    causes = tuple(cause.reason for cause in status.details.causes)
    wait = float(retry_after) if retry_after.isdecimal() else status.details.retry_after_seconds
    return ApiError(code or status.code, status.message or f"HTTP status {code}", causes, wait)


def _load_kubeconfig(configuration: "Configuration", files: str, context: str | None) -> str:
    from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

    try:
        if (merged := KubeConfigMerger(files).config) is None:  # type: ignore[no-untyped-call]
            raise FileNotFoundError("there is no such file")
        loader = KubeConfigLoader(merged, active_context=context, config_base_path=None)  # type: ignore[no-untyped-call]
        loader.load_and_set(configuration)  # type: ignore[no-untyped-call]
    except Exception as error:  # The loader lets whatever a malformed file causes come through.
        detail = " ".join(str(error).split())
        raise UserError(f"cannot use the kubeconfig {files}: {detail}; check it with `kubectl config view`") from error
    return str(loader.current_context["context"].get("namespace") or "default")

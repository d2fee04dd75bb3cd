"""Which servers the client trusts, tried on a TLS server that answers anything with 200."""

import datetime
import ipaddress
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from core.errors import UserError
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.service_account import ServiceAccount


def issue(folder, name, issuer=None, address=None, days=1):
    """As older clusters do: with neither key usage nor key identifiers. Without an address, it is a CA."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    issuer_name, issuer_key = issuer or (subject, key)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    draft = x509.CertificateBuilder(issuer_name, subject, key.public_key(), 1, now - 2 * day, now + days * day)
    if address:
        draft = draft.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))]), False)
    else:
        draft = draft.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=False)
    pem = serialization.Encoding.PEM
    (folder / f"{name}.crt").write_bytes(draft.sign(issuer_key, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / f"{name}.key").write_bytes(private)
    return subject, key


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8" if self.path == "/login" else "text/plain")
        self.end_headers()
        self.wfile.write(b"reached")


@pytest.fixture(autouse=True)
def strict_by_default(monkeypatch):
    """Gives older Pythons the default that urllib3 has from 3.13."""
    create = urllib3.util.create_urllib3_context

    def strict(*args, **kwargs):
        context = create(*args, **kwargs)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    for module in (urllib3.util, urllib3.connection):
        monkeypatch.setattr(module, "create_urllib3_context", strict)


@pytest.fixture
def serve(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:

        def serve(issuer, address="127.0.0.1", days=1):
            issue(tmp_path, "server", issuer, address, days)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.handle_request, daemon=True).start()
            return f"https://127.0.0.1:{server.server_port}"

        yield serve


def by_kubeconfig(folder, cluster):
    contexts = [{"name": "a", "context": {"cluster": "a", "namespace": "team"}}]
    (folder / "config").write_text(json.dumps({"contexts": contexts, "clusters": [{"name": "a", "cluster": cluster}]}))
    return Api.connect(str(folder / "config"), "a")


@pytest.fixture(params=["kubeconfig", "pod"])
def connect(request, tmp_path, monkeypatch):
    """Trusts ca.crt."""

    def connect(server):
        if request.param == "kubeconfig":
            return by_kubeconfig(tmp_path, {"server": server, "certificate-authority": "ca.crt"})
        (tmp_path / "token").write_text("token")
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
        monkeypatch.setattr(ServiceAccount, "find", lambda: ServiceAccount(server, tmp_path))
        return Api.connect()

    return connect


@pytest.mark.parametrize("intermediate", [False, True])
def test_an_older_clusters_ca_is_trusted(tmp_path, serve, connect, intermediate):
    authority = issue(tmp_path, "ca", issue(tmp_path, "root") if intermediate else None)
    assert connect(serve(authority)).request("GET", "/") == b"reached"


@pytest.mark.parametrize(
    ("signer", "fault", "complaint"),
    [("other", {}, "issuer"), ("ca", {"address": "127.0.0.2"}, "mismatch"), ("ca", {"days": -1}, "expired")],
)
def test_the_server_is_still_verified(tmp_path, serve, connect, signer, fault, complaint):
    authorities = {name: issue(tmp_path, name) for name in ("ca", "other")}
    with pytest.raises(ApiError, match=complaint):
        connect(serve(authorities[signer], **fault)).request("GET", "/")


def test_a_kubeconfig_that_names_no_ca_trusts_the_systems(tmp_path, serve, monkeypatch):
    server = serve(issue(tmp_path, "ca"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.crt"))
    assert by_kubeconfig(tmp_path, {"server": server}).request("GET", "/") == b"reached"


def test_a_kubeconfig_may_turn_verification_off(tmp_path, serve):
    api = by_kubeconfig(tmp_path, {"server": serve(issue(tmp_path, "ca")), "insecure-skip-tls-verify": True})
    with pytest.warns(urllib3.exceptions.InsecureRequestWarning):
        assert (api.request("GET", "/"), api.namespace) == (b"reached", "team")


def test_a_missing_kubeconfig_is_named(tmp_path):
    with pytest.raises(UserError, match=r"cannot use the kubeconfig \S+/none: "):
        Api.connect(str(tmp_path / "none"))


def test_a_proxys_login_page_is_an_error_that_names_the_fix(tmp_path, serve, connect):
    with pytest.raises(ApiError, match="answers with a web page: log in to its proxy"):
        connect(serve(issue(tmp_path, "ca"))).request("GET", "/login")

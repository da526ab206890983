"""DNS for a cluster's Services, in place of CoreDNS, whose image would take a registry."""

import contextlib
import socket
import socketserver
import struct
import threading
from collections.abc import Iterator

from harness.api import Api, ApiError

_HEADER_SIZE = 12
_TYPE_A = b"\0\1"
_FOUND, _NO_SUCH_NAME = 0x8580, 0x8583
_NAME_IN_QUESTION = 0xC000 | _HEADER_SIZE


def _cluster_ip(api: Api, labels: list[str]) -> bytes:
    """That of SERVICE.NAMESPACE.svc.cluster.local; empty for any other name."""
    if labels[2:] == ["svc", "cluster", "local"]:
        with contextlib.suppress(OSError, ApiError):
            service = api.get(f"/api/v1/namespaces/{labels[1]}/services/{labels[0]}")
            return socket.inet_aton(service["spec"]["clusterIP"])
    return b""


def _reply(api: Api, query: bytes) -> bytes:
    labels, end = [], _HEADER_SIZE
    while length := query[end]:
        labels.append(query[end + 1 : end + 1 + length].decode())
        end += 1 + length
    address, answer = _cluster_ip(api, labels), b""
    if address and query[end + 1 : end + 3] == _TYPE_A:
        answer = struct.pack("!HHHIH", _NAME_IN_QUESTION, 1, 1, 5, len(address)) + address
    header = struct.pack("!HHHHH", _FOUND if address else _NO_SUCH_NAME, 1, bool(answer), 0, 0)
    return query[:2] + header + query[_HEADER_SIZE : end + 5] + answer


@contextlib.contextmanager
def service_dns(api: Api, address: str) -> Iterator[None]:
    class Handler(socketserver.DatagramRequestHandler):
        def handle(self) -> None:
            self.wfile.write(_reply(api, self.rfile.read()))

    with socketserver.UDPServer((address, 53), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()

"""Keeps a replica's sockets on its node's own address."""

from typing import Any

from ray._common.tls_utils import add_port_to_grpc_server
from ray.serve._private import replica


def bind_to_address(host: str) -> None:
    """Call from a replica's constructor.

    Serve then opens a gRPC port on every interface, even on a loopback node, and has no setting
    for it. Its peers only ever use the node's address.
    """
    address = f"[{host}]:0" if ":" in host else f"{host}:0"

    def add_port(server: Any, _everywhere: str) -> Any:
        return add_port_to_grpc_server(server, address)  # type: ignore[no-untyped-call]

    replica.add_port_to_grpc_server = add_port  # type: ignore[attr-defined]

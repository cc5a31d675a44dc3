"""The transport under the crawler: public addresses only, and a deadline that cannot be dodged."""

import ipaddress
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool, PoolManager
from urllib3.connection import HTTPConnection, HTTPSConnection

_LOCAL_NAME = re.compile(r"[^.]*|.*\.(localhost|localdomain|local|internal|lan|home\.arpa)", re.I)
_thread = threading.local()  # the socket that this thread is reading, for `deadline`


class PrivateAddressError(Exception):
    pass


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):  # these forms carry an IPv4 address inside
        if ip in ipaddress.ip_network("64:ff9b::/96"):
            return is_public(str(ipaddress.IPv4Address(ip.packed[12:])))
        ip = ip.ipv4_mapped or ip.sixtofour or ip
    return ip.is_global and not ip.is_multicast


def require_public(host: str) -> None:
    if not all(is_public(str(found[4][0])) for found in socket.getaddrinfo(host, None)):
        raise PrivateAddressError(host)


def may_be_public(host: str) -> bool:
    """For a host that a proxy will look up, and that this machine may have no way to."""
    try:
        require_public(host)
    except socket.gaierror:
        return not _LOCAL_NAME.fullmatch(host.rstrip("."))
    except PrivateAddressError:
        return False
    return True


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Cut off this thread's request after `seconds`. Timeouts alone restart with every byte."""
    sockets: list[socket.socket] = []
    expired = threading.Event()

    def cut_off() -> None:
        expired.set()
        for connection in sockets:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # beneath any TLS

    _thread.sockets = sockets
    timer = threading.Timer(seconds, cut_off)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        if expired.is_set():  # whatever was read or raised, it was cut short
            raise TimeoutError


class GuardedAdapter(HTTPAdapter):
    """Checks the address that was really reached, since a name can resolve differently twice."""

    def __init__(self, allow_private: bool, hosts: int, per_host: int) -> None:
        super().__init__(pool_connections=hosts, pool_maxsize=per_host)

        class Guarded(HTTPConnection):
            def connect(self) -> None:
                super().connect()
                if not (allow_private or self.proxy or is_public(self.sock.getpeername()[0])):
                    self.close()
                    raise PrivateAddressError(self.host)

            def getresponse(self) -> Any:
                _thread.sockets.append(self.sock)
                return super().getresponse()

        class GuardedTls(Guarded, HTTPSConnection):
            pass

        self._pools = {
            "http": type("Pool", (HTTPConnectionPool,), {"ConnectionCls": Guarded}),
            "https": type("Pool", (HTTPSConnectionPool,), {"ConnectionCls": GuardedTls}),
        }
        self.poolmanager.pool_classes_by_scheme = self._pools

    def proxy_manager_for(self, proxy: str, **options: Any) -> PoolManager:
        manager = super().proxy_manager_for(proxy, **options)
        if proxy.lower().startswith("http"):  # SOCKS has pools of its own
            manager.pool_classes_by_scheme = self._pools
        return manager

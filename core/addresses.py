"""IP addresses as 64-bit numbers, for matching ranges: an IPv4 address whole, an IPv6 address by its first half."""

import ipaddress
import socket
from functools import lru_cache

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

# These name no one on the internet, and a bank's proxy may put all of its customers behind one.
_LOCAL = tuple(
    map(
        ipaddress.ip_network,
        [
            *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"),
            *("192.168.0.0/16", "224.0.0.0/3", "::/32", "fc00::/7", "fe80::/10", "ff00::/8"),
        ],
    )
)
_LOCAL_BOUNDS = {
    version: [(int(n.network_address), int(n.broadcast_address)) for n in _LOCAL if n.version == version]
    for version in (4, 6)
}


def is_local(version: int, first: int, last: int) -> bool:
    """Whether a range of addresses touches a private or reserved one."""
    for low, high in _LOCAL_BOUNDS[version]:  # noqa: SIM110 - twice as fast, on every payment's path
        if first <= high and low <= last:
            return True
    return False


@lru_cache(maxsize=65_536)
def address_number(text: str | None) -> int:
    """Zero for a local address, or a pseudonym."""
    version, family = (6, socket.AF_INET6) if text and ":" in text else (4, socket.AF_INET)
    try:
        number = int.from_bytes(socket.inet_pton(family, text or ""))
    except OSError, ValueError:
        return 0
    return 0 if is_local(version, number, number) else number if version == 4 else number >> 64


def range_number(text: str) -> tuple[int, int]:
    """Its first address's number, and how many low bits are free."""
    network = ipaddress.ip_network(text)
    first, free = int(network.network_address), network.max_prefixlen - network.prefixlen
    return (first, free) if network.version == 4 else (first >> 64, max(free - 64, 0))

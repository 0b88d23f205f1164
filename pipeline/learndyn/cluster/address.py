"""Where workers on other machines can reach this one."""

import ipaddress
import socket
from collections.abc import Callable

import psutil
from distributed.utils import get_ip_interface

from learndyn.cluster.cluster_file import ClusterFile


def _interfaces() -> dict[str, str]:
    """The IPv4 address of each interface that is up, in the system's order."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    return {
        name: entry.address
        for name, entries in psutil.net_if_addrs().items()
        for entry in reversed(entries)
        if name in up and entry.family == socket.AF_INET
    }


def _is_reachable(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    return not (parsed.is_loopback or parsed.is_unspecified)


def scheduler_host(file: ClusterFile, say: Callable[[str], None]) -> str:
    """The host on which to listen. It is loopback only if the file says so outright, or there is nothing else."""
    if file.interface:
        return get_ip_interface(file.interface)
    if file.host and (file.host == "localhost" or file.host.startswith("127.") or ":" in file.host):
        return file.host
    name = file.host or socket.gethostname()
    address = socket.gethostbyname(name)
    if _is_reachable(address):
        return address
    # Debian, for one, writes a machine's own name into /etc/hosts as 127.0.1.1.
    others = {interface: other for interface, other in _interfaces().items() if _is_reachable(other)}
    chosen = next(iter(others.values()), "127.0.0.1")
    choices = ", ".join(f"{interface} ({other})" for interface, other in others.items())
    say(
        f"note: '{name}' stands for {address} here, which other nodes cannot reach. "
        + (
            f"Listening on {chosen}; 'interface' in the cluster file chooses among {choices}."
            if others
            else "This machine has no other address, so only jobs that run on it can join."
        )
    )
    return chosen

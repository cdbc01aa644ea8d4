"""The addresses and host names under which the server can be reached."""

import socket
from dataclasses import dataclass
from ipaddress import IPv4Address

LOOPBACK_ADDRESS = "127.0.0.1"

# Adapters of containers, virtual machines and VPNs, which a tablet on the lab's Wi-Fi is unlikely to reach.
_VIRTUAL_ADAPTER_PREFIXES = ("docker", "br-", "veth", "virbr", "vmnet", "vbox", "tun", "utun", "wg", "tailscale")


@dataclass(frozen=True)
class Network:
    """Where the server listens. The default is loopback only."""

    is_lan: bool = False
    # This computer's IPv4 addresses, the one that tablets are most likely to reach first.
    lan_addresses: tuple[str, ...] = ()
    # Further names that are allowed in the Host header, in lower case.
    host_names: tuple[str, ...] = ()

    @property
    def bind_address(self) -> str:
        return "0.0.0.0" if self.is_lan else LOOPBACK_ADDRESS

    @property
    def allowed_hosts(self) -> set[str]:
        """The allowed values of the Host header, without a port."""
        return {LOOPBACK_ADDRESS, "localhost", *self.lan_addresses, *self.host_names}


def detect_lan() -> Network:
    """Return a `Network` that is open to the LAN, with this computer's addresses and name. It sends no packet."""
    import ifaddr

    ranked_addresses = []
    for adapter in ifaddr.get_adapters():
        name = adapter.nice_name.lower()
        is_virtual = name.startswith(_VIRTUAL_ADAPTER_PREFIXES) or "virtual" in name or "vpn" in name
        for address in (IPv4Address(item.ip) for item in adapter.ips if isinstance(item.ip, str)):
            if not address.is_loopback:
                ranked_addresses.append(((address.is_link_local, is_virtual, not address.is_private), str(address)))
    host_name = socket.gethostname().lower()
    short_name = host_name.partition(".")[0]
    addresses = dict.fromkeys(address for _, address in sorted(ranked_addresses, key=lambda item: item[0]))
    return Network(True, tuple(addresses), (host_name, short_name, f"{short_name}.local"))

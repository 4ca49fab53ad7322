"""Who may open the dashboard."""

import hmac
import ipaddress
import re
import secrets
import socket
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from lanekeep.errors import LanekeepError

LOOPBACK, EVERYWHERE = "127.0.0.1", "0.0.0.0"
USUAL_PORT, SPARE_PORTS = 8642, 64
_SIOCGIFADDR = 0x8915


class Address(NamedTuple):
    host: str
    ports: range  # the first that is free

    @classmethod
    def parse(cls, text: str) -> "Address":
        found = re.fullmatch(
            r"(local|localhost|network|\d+\.\d+\.\d+\.\d+)?(?:(?:^|:)(\d{1,5}))?", text.strip().lower()
        )
        host, port = found.groups() if found else (None, None)
        host = {None: LOOPBACK, "local": LOOPBACK, "localhost": LOOPBACK, "network": EVERYWHERE}.get(host, host)
        if not found or not found[0] or not host or not _is_number(host) or int(port or 0) > 65535:
            raise LanekeepError(f"the dashboard is local, network, off, a port, or an address and port, not {text!r}")
        return cls(host, range(int(port), int(port) + 1) if port else range(USUAL_PORT, USUAL_PORT + SPARE_PORTS))


def _is_number(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class Access:
    """Anywhere but on 127.0.0.1, every request needs the token."""

    def __init__(self, host: str) -> None:
        self._host, self.token = host, "" if host == LOOPBACK else secrets.token_urlsafe(16)
        name = socket.gethostname().lower()
        self._names = {"localhost", *([name, f"{name.partition('.')[0]}.local"] if self.token else [])}

    def refusal(self, target: str, hosts: list[str], origins: list[str]) -> str:
        """Empty where the request may pass. A site that points its own name at this machine has a foreign Host."""
        found = re.fullmatch(r"(?:\[([0-9a-f:]+)\]|([\w.-]+))(?::\d+)?", hosts[0].lower()) if len(hosts) == 1 else None
        name = (found[1] or found[2]) if found else ""
        if name not in self._names and not (_is_number(name) and (self.token or name in (LOOPBACK, "::1"))):
            return "This is not the dashboard's own address."
        if any(origin.lower() != f"http://{hosts[0].lower()}" for origin in origins):
            return "Other sites may not use the dashboard."
        given = parse_qs(urlsplit(f"//{LOOPBACK}/{target.lstrip('/')}").query).get("token", [""])[0]
        if self.token and not hmac.compare_digest(given.encode(errors="replace"), self.token.encode()):
            return "The token is missing or wrong. Open the link that lanekeep printed."
        return ""

    def links(self, port: int) -> list[str]:
        hosts = (_own_addresses() or [LOOPBACK]) if self._host == EVERYWHERE else [self._host]
        return [f"http://{host}:{port}/{f'?token={self.token}' * bool(self.token)}" for host in hosts]


def _own_addresses() -> list[str]:
    """Of each interface that has one, with wireless ones first: that is where a phone is."""
    import fcntl

    found = []
    with socket.socket(type=socket.SOCK_DGRAM) as asking:
        for _, name in sorted(socket.if_nameindex(), key=lambda each: (each[1][0] != "w", each[1][0] != "e")):
            try:
                found.append(
                    socket.inet_ntoa(fcntl.ioctl(asking, _SIOCGIFADDR, name.encode().ljust(256, b"\0"))[20:24])
                )
            except OSError:
                continue
    return [address for address in found if address != LOOPBACK]

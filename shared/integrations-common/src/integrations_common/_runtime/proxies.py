"""Choosing the proxy for a service, from `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`.

httpx would set up every proxy that is named, needed or not, and it fails on an IPv6 range in
`NO_PROXY`. A service has one address, so only the proxy for that address is set up.
"""

import urllib.request
from contextlib import suppress
from ipaddress import ip_address, ip_network

import httpx

from integrations_common.contract.errors import BackendUnavailable

# A proxy must not see the token and the memories that are meant for this machine.
_LOOPBACK = "127.0.0.0/8,::1"
# With httpx's limit of 100, that many waiting flushes would leave no connection for a recall.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=64)


def transport_for(url: httpx.URL) -> httpx.HTTPTransport:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or _is_direct(url, proxies.get("no", "")):
        return httpx.HTTPTransport(limits=_LIMITS)
    try:
        address = proxy if "://" in proxy else f"http://{proxy}"
        return httpx.HTTPTransport(proxy=address, limits=_LIMITS)
    except (ValueError, httpx.InvalidURL):  # its message would repeat the proxy's password
        raise BackendUnavailable(
            f"The proxy for {url.host}, in {url.scheme.upper()}_PROXY or ALL_PROXY, is not an "
            "http://, https:// or socks5:// URL."
        ) from None


def _is_direct(url: httpx.URL, no_proxy: str) -> bool:
    for entry in f"{_LOOPBACK},{no_proxy}".split(","):
        with suppress(ValueError):  # the host or the entry is a name, and no address
            if ip_address(url.host) in ip_network(entry.strip(" []"), strict=False):
                return True
    return url.host == "localhost" or bool(urllib.request.proxy_bypass(url.netloc.decode()))

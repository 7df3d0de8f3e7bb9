"""QGIS's proxy for child processes, and its password for nobody else."""

from __future__ import annotations

import re
from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy

_SCHEMES = {
    QNetworkProxy.ProxyType.HttpProxy: "http",
    QNetworkProxy.ProxyType.HttpCachingProxy: "http",
    QNetworkProxy.ProxyType.Socks5Proxy: "socks5h",
}
_CREDENTIALS = re.compile(r"""(?<=://)[^\s/]+@|(?<![^\s'"=])[\w.%-]+:[^\s/]+@""")


def proxy_variables() -> dict[str, str]:
    """Nothing unless QGIS names a proxy: the child then finds the system's by itself."""
    network = QgsNetworkAccessManager.instance()
    proxy = network.fallbackProxy()  # This has the credentials from QGIS's authentication database too.
    if proxy.type() not in _SCHEMES or not proxy.hostName():
        return {}
    login = f"{quote(proxy.user(), safe='')}:{quote(proxy.password(), safe='')}@" if proxy.user() else ""
    host = f"[{proxy.hostName()}]" if ":" in proxy.hostName() else proxy.hostName()
    address = f"{_SCHEMES[proxy.type()]}://{login}{host}:{proxy.port()}"
    variables = {"HTTP_PROXY": address, "HTTPS_PROXY": address}
    if direct := [QUrl.fromUserInput(url).host() for url in network.noProxyList()]:
        variables["NO_PROXY"] = ",".join(direct)
    # Libraries prefer the lower case, so an inherited one would win.
    return variables | {name.lower(): value for name, value in variables.items()}


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("***@", text)

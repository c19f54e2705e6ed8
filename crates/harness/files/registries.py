"""Usage: registries.py FOLDER ADDRESS:PORT

Writes the settings with which builds on the test cluster reach the host's package registries,
and nothing else:

    tinyproxy.conf, allowed    for a proxy on the host's loopback, whose port is printed
    values.json                for the chart; builds find that proxy at ADDRESS:PORT
"""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

PUBLIC = {
    "PIP_INDEX_URL": "https://pypi.org/simple",
    "NPM_CONFIG_REGISTRY": "https://registry.npmjs.org/",
    "GOPROXY": "https://proxy.golang.org,direct",
}
# Where those send their clients.
ALSO_PUBLIC = ["https://files.pythonhosted.org", "https://sum.golang.org"]
# What prints each setting, from the tool's variables or its files.
QUERIES = {
    "PIP_INDEX_URL": "python3 -m pip config get global.index-url",
    "NPM_CONFIG_REGISTRY": "npm config get registry",
    "GOPROXY": "go env GOPROXY",
    "GOSUMDB": "go env GOSUMDB",
}
CERTIFICATE_VARIABLES = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"]


def variable(name: str) -> str:
    return os.environ.get(name.lower()) or os.environ.get(name.upper(), "")


def host_settings() -> dict[str, str]:
    """The host's registries, where they are not the public ones. Credentials are left out."""
    settings = {}
    for name, query in QUERIES.items():
        value = variable(name)
        command = query.split()
        if not value and shutil.which(command[0]):
            value = subprocess.run(
                command, capture_output=True, text=True, cwd="/", check=False
            ).stdout.strip()
        if value not in ("", PUBLIC.get(name), "sum.golang.org"):
            settings[name] = re.sub(r"://[^/]*@", "://", value)
    return settings


def pattern(url: str) -> str:
    """Matches what a client asks a proxy for, when it wants something from this URL's host."""
    parts = urlsplit(url)
    host = re.escape(parts.hostname or "").replace("\\-", "-")
    if parts.scheme == "https":
        return f"^{host}:{parts.port or 443}$"
    return f"^http://{host}(:80)?/" if parts.port in (None, 80) else f"^http://{host}:{parts.port}/"


def upstream() -> list[str]:
    """The lines that have tinyproxy use the host's own proxy."""
    proxy = variable("https_proxy")
    if not proxy:
        return []
    parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    if parts.scheme != "http":
        sys.exit(
            "error: the test cluster can only use an https_proxy whose URL starts with http://"
        )
    direct = [name.lstrip("*.") for name in re.split(r"[,\s]+", variable("no_proxy"))]
    names = [name for name in direct if re.fullmatch(r"[\w.-]+", name)]
    return [
        f"Upstream http {parts.netloc}{'' if parts.port else ':80'}",
        *(f'Upstream none "{dot}{name}"' for name in names for dot in ("", ".")),
    ]


def certificates_in(files: list[Path]) -> set[str]:
    text = "".join(file.read_text(errors="replace") for file in files if file.is_file())
    return set(
        re.findall(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", text, re.DOTALL)
    )


def own_certificates() -> str:
    """What the host trusts beyond the public authorities, which would not fit in a variable."""
    files = ["/etc/ssl/certs/ca-certificates.crt", *map(variable, CERTIFICATE_VARIABLES)]
    trusted = certificates_in([Path(file) for file in files])
    public = certificates_in(list(Path("/usr/share/ca-certificates/mozilla").glob("*.crt")))
    return "".join(f"{certificate}\n" for certificate in sorted(trusted - public))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def main(folder: Path, address: str) -> None:
    settings = host_settings()
    urls = re.findall(
        r"https?://[^\s,|]+", " ".join([*PUBLIC.values(), *ALSO_PUBLIC, *settings.values()])
    )
    (folder / "allowed").write_text(
        "".join(f"{line}\n" for line in sorted(set(map(pattern, urls))))
    )

    # Every pod can reach the proxy, and only builds are told this.
    password = secrets.token_hex(16)
    port = free_port()
    lines = [
        "Listen 127.0.0.1",
        f"Port {port}",
        "MaxClients 500",
        "LogLevel Connect",
        f"BasicAuth builds {password}",
        f'Filter "{folder / "allowed"}"',
        "FilterType ere",
        "FilterURLs Yes",
        "FilterDefaultDeny Yes",
        *upstream(),
    ]
    (folder / "tinyproxy.conf").write_text("".join(f"{line}\n" for line in lines))

    proxy = f"http://builds:{password}@{address}"
    # Tests serve indexes of their own at the node's address.
    env = {
        **settings,
        "https_proxy": proxy,
        "no_proxy": f"{address.split(':')[0]},localhost,127.0.0.1,.svc,.cluster.local",
    }
    if any(url.startswith("http://") for url in urls):
        env["http_proxy"] = proxy
    if variable("PIP_TRUSTED_HOST"):
        env["PIP_TRUSTED_HOST"] = variable("PIP_TRUSTED_HOST")
    (folder / "values.json").write_text(
        json.dumps({"builds": {"env": env}, "caCertificates": own_certificates()})
    )
    print(port)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])

"""Speaks Fission's protocols for runtimes and builders, and tells what it has been given."""

import json
import os
import subprocess
import sys
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

loaded = {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if sys.argv[1] == "8001":
            self.build(json.loads(body))
        elif self.path.endswith("/specialize"):
            self.load(json.loads(body or '{"filepath": "/userfunc/user"}'))
        elif self.headers["Upgrade"]:
            self.wfile.write(
                b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
            )
            urllib.request.urlopen("http://127.0.0.1:8000/wsevent/start")
            self.wfile.write(self.rfile.readline().upper())
        else:
            self.describe(body)

    do_GET = do_POST  # noqa: N815

    def load(self, order):
        path = Path(order["filepath"])
        code = (path / "code" if path.is_dir() else path).read_text("latin-1")
        loaded[order.get("FunctionMetadata", {}).get("name")] = {**order, "code": code}
        self.answer(500 if code == "broken" else 202, "private detail")

    def describe(self, body):
        if self.path == "/exit":
            os._exit(3)
        if self.headers["X-Meet"]:
            urllib.request.urlopen(self.headers["X-Meet"])
        if self.path == "/count":
            url = os.environ["MEITNER_LOCAL_URL"] + "/v1/state/n/increment"
            token = {"Authorization": "Bearer " + os.environ["MEITNER_LOCAL_TOKEN"]}
            count = urllib.request.urlopen(urllib.request.Request(url, b"", token)).read()
            self.answer(200, int(count))
            return
        files = [*Path("/secrets").glob("*/*/*"), *Path("/configs").glob("*/*/*")]
        # Kubernetes keeps folders of its own in a volume, whose names start with dots.
        files = [file for file in files if file.is_file() and "/.." not in str(file)]
        self.answer(
            200,
            {
                "loaded": loaded.get(self.headers["X-Fission-Function-Name"]) or loaded.get(None),
                "pod": os.uname().nodename,
                "user": os.getuid(),
                "path": self.path,
                "size": len(body),
                "env": dict(os.environ),
                "files": {str(file): file.read_text() for file in files},
                "has_token": os.path.exists("/var/run/secrets")
                or os.path.exists("/run/meitner")
                or any(
                    os.path.exists(f"/proc/{pid}/root/run/meitner") for pid in os.listdir("/proc")
                ),
            },
        )

    def build(self, order):
        source = Path("/packages", order["srcPkgFilename"])
        env = {**os.environ, "SRC_PKG": str(source), "DEPLOY_PKG": f"{source}-built"}
        done = subprocess.run(
            order["command"].split(), cwd=source, env=env, capture_output=True, text=True
        )
        result = {
            "artifactFilename": f"{source.name}-built",
            "buildLogs": done.stdout + done.stderr,
        }
        self.answer(500 if done.returncode else 200, result)

    def answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(("", int(sys.argv[1])), Handler).serve_forever()

"""A proxy on loopback in front of an MLflow server, which counts the requests and can refuse them."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


class Forwarding(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls.append(f"{self.command} {self.path.partition('?')[0]}")
        if self.server.is_busy():
            status, content = 429, b'{"error_code": "REQUEST_LIMIT_EXCEEDED", "message": "Slow down."}'
        else:
            headers = {"Content-Type": self.headers.get("Content-Type", "application/json")}
            answer = requests.request(self.command, self.server.target + self.path, data=body, headers=headers)
            status, content = answer.status_code, answer.content
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    def log_message(self, *_):
        pass


@contextmanager
def proxy_to(target):
    """It has a `url`, and `calls`. While its `is_busy` says so, it answers 429."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarding) as proxy:
        proxy.target, proxy.calls, proxy.is_busy = target, [], lambda: False
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()

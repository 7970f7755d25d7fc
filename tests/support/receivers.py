"""A webhook and a mail server on loopback, which keep what they are sent."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from tests.support.stores import free_port

SECRET = "t0p5ecret"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200 and self.path == f"/hooks/{SECRET}":
            self.server.messages.append(message)
        self.server.on_message()
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def webhook():
    """It has a `url` and `messages`, answers with its `status`, and calls `on_message` before it does."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.messages, server.status, server.on_message = [], 200, lambda: None
        server.url = f"json://127.0.0.1:{server.server_port}/hooks/{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def mail_server():
    async def keep(server, session, envelope):
        messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    messages, port = [], free_port()
    controller = Controller(SimpleNamespace(handle_DATA=keep), "127.0.0.1", port, server_hostname="localhost")
    controller.start()
    try:
        yield SimpleNamespace(
            messages=messages, url=f"mailto://127.0.0.1:{port}?from=job@example.com&to=us@example.com"
        )
    finally:
        controller.stop()

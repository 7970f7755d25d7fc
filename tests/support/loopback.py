"""Keeping cloud clients on this machine."""

import socket
from contextlib import contextmanager
from unittest import mock

LOOPBACK = ("127.0.0.1", "::1", "localhost")
# With these, no client asks a cloud's metadata service for the machine's own credentials.
NO_DEFAULT_CREDENTIALS = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true", "DATABRICKS_AUTH_TYPE": "pat"}


@contextmanager
def only_loopback():
    """Refuse this process's look-ups of other hosts, and fail afterwards if there was one, even if it was caught."""
    refused, look_up = [], socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host not in LOOPBACK:
            refused.append(host)
            raise socket.gaierror(f"{host} is not on loopback")
        return look_up(host, *arguments, **options)

    with mock.patch("socket.getaddrinfo", guarded), mock.patch.dict("os.environ", NO_DEFAULT_CREDENTIALS):
        yield
    assert refused == []

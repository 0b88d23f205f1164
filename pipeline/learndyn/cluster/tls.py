"""Keep one broken TLS connection from breaking others.

In recent Pythons, a broken pipe leaves its error in OpenSSL's queue, where the thread's next read, of any connection,
finds it (CPython gh-148594). Dask has all of a process's connections on one thread, so losing one could end the run.
"""

import functools
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _tidying(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        try:
            return method(*arguments, **keywords)
        except ConnectionError:
            with suppress(ssl.SSLError):  # this failure empties the queue, for which Python has no call
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no such cipher")
            raise

    return wrapper


@functools.cache
def isolate_failures() -> None:
    """Holds for every connection of this process."""
    for name in ("read", "send", "do_handshake"):
        setattr(ssl.SSLSocket, name, _tidying(getattr(ssl.SSLSocket, name)))

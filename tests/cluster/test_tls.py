import select
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from distributed import Security

from learndyn.cluster.tls import isolate_failures


def connected(security):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        near, (far, _) = socket.create_connection(listener.getsockname()), listener.accept()
    server = security.get_listen_args("scheduler")["ssl_context"]
    with ThreadPoolExecutor(1) as pool:
        accepted = pool.submit(server.wrap_socket, far, server_side=True)
        return security.get_connection_args("client")["ssl_context"].wrap_socket(near), accepted.result()


@pytest.mark.parametrize("use", [lambda end: end.send(b"?"), lambda end: end.recv(1)], ids=["send", "recv"])
def test_a_broken_connection_leaves_the_others_alone(use):
    isolate_failures()
    security = Security.temporary()
    (broken, gone), (sound, peer) = connected(security), connected(security)
    with broken, sound, peer:
        sound.setblocking(False)
        broken.send(b"unread")
        select.select([gone], [], [])
        gone.close()
        for _ in range(3):
            with suppress(OSError):
                use(broken)
            with pytest.raises(ssl.SSLWantReadError):
                sound.recv(1)

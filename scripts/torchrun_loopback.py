"""`torchrun`, listening on 127.0.0.1 alone and on a free port. The tests and benchmarks start ranks with it.

    python scripts/torchrun_loopback.py --nproc-per-node 2 --no-python spades train playout

Whatever `--master-addr` says, torchrun's own store listens on every interface. It reuses a store that its
process already has on the port, so this opens one on a loopback socket first.
"""

import os
import socket
import sys

from torch.distributed import TCPStore, run

HOST = "127.0.0.1"

if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    # Torch asks DNS for the name of ::ffff:127.0.0.1, only to log it. With this, glibc sends no queries.
    os.environ["RES_OPTIONS"] = "attempts:0"
    listener = socket.create_server((HOST, 0))
    port = listener.getsockname()[1]
    store = TCPStore(HOST, port, is_master=True, multi_tenant=True, master_listen_fd=listener.detach())
    run.main(["--master-addr", HOST, "--master-port", str(port), "--local-addr", HOST, *sys.argv[1:]])

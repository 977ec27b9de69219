"""Real NATS servers on loopback, each on ports of the system's choosing."""

import json
import os
import shutil
import subprocess
import urllib.request
from contextlib import ExitStack

from tests.support.processes import eventually


def system_program(name):
    path = shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin")
    assert path, f"Run ./run test once to install {name}"
    return path


class NatsServer:
    def __init__(self, folder, *flags):
        folder.mkdir(parents=True)
        self._folder, self._flags = folder, flags
        self.start(port=-1)

    def start(self, port=None):
        """Without a port, on the one that it had."""
        argv = [system_program("nats-server"), "--addr", "127.0.0.1", "--port", str(port or self.port)]
        argv += ["--http_port", "-1", "--ports_file_dir", self._folder, "--log", self._folder / "log", *self._flags]
        self.process = subprocess.Popen(argv, env={})

        def ports():
            assert self.process.poll() is None, (self._folder / "log").read_text()
            texts = [file.read_text() for file in self._folder.glob(f"*_{self.process.pid}.ports")]
            return texts and texts[0].endswith("}") and json.loads(texts[0])

        self.ports = eventually(ports)
        self.url = self.ports["nats"][0]
        self.port = int(self.url.rpartition(":")[2])

    def report(self, page):
        with urllib.request.urlopen(f"{self.ports['monitoring'][0]}/{page}") as answer:
            return json.load(answer)

    def kill(self):
        self.process.kill()
        self.process.wait()


class NatsCluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self._count = 0

    def alone(self, *flags):
        self._count += 1
        server = NatsServer(self._folder / f"nats-{self._count}", *flags)
        self.callback(server.kill)
        return server

    def meshed(self, count):
        flags, servers = ("--cluster", "nats://127.0.0.1:-1", "--cluster_name", "tests"), []
        for _ in range(count):
            routes = ",".join(server.ports["cluster"][0] for server in servers)
            servers.append(self.alone(*flags, *(("--routes", routes) if routes else ())))

        def peers(server):
            return {route["remote_id"] for route in server.report("routez")["routes"]} - {""}

        eventually(lambda: all(len(peers(server)) == count - 1 for server in servers))
        return servers

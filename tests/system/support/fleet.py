import re
import subprocess

from .proxy import BINARY, Proxy, parse_address, replace
from .waiting import wait_for


class Fleet:
    """`holdfast fleet`, running. `services` maps each name to an admin port's URL."""

    log = Proxy.log
    kill = Proxy.kill
    stop = Proxy.stop

    def __init__(self, folder, services, **settings):
        listed = [{"name": name, "url": url} for name, url in services.items()]
        replace(folder / "fleet.yaml", {"listen": "127.0.0.1:0", "services": listed, **settings})
        self.killed = False
        self.log_file = folder / "fleet.log"
        with self.log_file.open("wb") as log:
            command = [BINARY, "fleet", "--config", folder / "fleet.yaml"]
            self.process = subprocess.Popen(command, stderr=log)

        def announcement():
            assert self.process.poll() is None, self.log
            return re.search(r"fleet listening on ([\d.]+:\d+)", self.log)

        self.address = parse_address(wait_for(announcement)[1])
        self.page = f"http://127.0.0.1:{self.address[1]}/"

"""The Dockerfile's steps and entry points, wired as the compose file says, behind the real Caddy."""

import re
import socket
import ssl
import subprocess
import sys
from contextlib import suppress

import pytest
import yaml

from fakes.computer import Computer
from tests.relay.image import CHECKOUT, Image
from tests.relay.nats_cluster import system_program
from tests.relay.peers import TOKEN, get
from tests.support.nodes import REAL_CLIS
from tests.support.processes import eventually

COMPOSE = (CHECKOUT / "deploy/compose.yaml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]
# Caddy's own authority in place of a public one, and nothing beyond loopback or the test's folder.
CADDY_IN_A_TEST = """{
    admin off
    local_certs
    skip_install_trust
    auto_https disable_redirects
    default_bind 127.0.0.1
}
"""


def start_caddy(folder, relay, world):
    """Return its address, and the certificate of its authority."""
    folder.mkdir()
    [upstream] = re.findall(r"relay:\d+", site := (CHECKOUT / "deploy/Caddyfile").read_text())
    (folder / "Caddyfile").write_text(CADDY_IN_A_TEST + site.replace(upstream, relay.url.removeprefix("http://")))
    with socket.create_server(("127.0.0.1", 0)) as free:
        domain = f"localhost:{free.getsockname()[1]}"
    env = {"HOME": str(folder), "XDG_DATA_HOME": str(folder), "DOMAIN": domain}
    with (folder / "log").open("w") as log:
        caddy = world.enter_context(subprocess.Popen([system_program("caddy"), "run"], cwd=folder, env=env, stderr=log))
    world.callback(caddy.kill)
    url, authority = f"https://{domain}", folder / "caddy/pki/authorities/local/root.crt"

    def serves_the_app():
        assert caddy.poll() is None, (folder / "log").read_text()
        with suppress(OSError):
            return "<html" in get(url, context=ssl.create_default_context(cafile=authority))[1]

    eventually(serves_the_app)
    return url, authority


def run_as_container(installation, stage, arguments):
    """`Installation.start` takes the command's name and its flags apart."""
    argv = [*stage.argv("ENTRYPOINT"), *arguments]
    place = argv.index("relay-node") + 1
    installation.command = argv[:place]
    return installation.start(*argv[place:])


@pytest.mark.real
@pytest.mark.timeout(300)
@pytest.mark.skipif(sys.platform != "linux", reason="the image is Linux, and so is tini")
def test_the_images_steps_and_the_compose_file_lead_from_nothing_to_a_fork(tmp_path, world, model, token_file):
    image = Image(tmp_path / "image")
    stages = {name: image.stages[SERVICES[name]["build"]["target"]] for name in ("relay", "node")}
    computer = Computer(tmp_path / "computer", model.url, REAL_CLIS)
    relay, node, phone = world.elsewhere("relay"), world.installation(computer), world.elsewhere()
    relay.env |= stages["relay"].env | image.dependencies
    node.env |= stages["node"].env | image.dependencies | {"HOME": str(computer.home)}

    def healthy(name, installation, metrics_port="9718"):
        argv = [word.replace("9718", metrics_port) for word in stages[name].argv("HEALTHCHECK")]
        return subprocess.run(argv, env=installation.env, capture_output=True).returncode == 0

    with socket.create_server(("127.0.0.1", 0)) as free:
        metrics_port = str(free.getsockname()[1])
    flags = [word.replace("/run/secrets/tokens", str(token_file)) for word in SERVICES["relay"]["command"]]
    flags += ["--host", "127.0.0.1", "--port", "0", "--metrics-port", metrics_port, "--trusted-proxy", "127.0.0.1"]
    url, authority = start_caddy(tmp_path / "caddy", run_as_container(relay, stages["relay"], flags), world)
    for installation in (node, phone):
        installation.env["SSL_CERT_FILE"] = str(authority)
    node.settings(f'relay_token = "{TOKEN}"')
    run_as_container(node, stages["node"], [w.replace("https://${DOMAIN}", url) for w in SERVICES["node"]["command"]])

    phone.json("connect", node.link())
    source = computer.converse("codex", "the code word is heron")
    phone.json("fork", source, "What is the code word?", "--name", "scout")

    assert node.call("agent.wait", agent="scout")["reply"] == "The code word is heron."
    [forking] = [each for each in node.call("node.describe")["capabilities"] if each["name"] == "relay:spawn-fork:v1"]
    assert set(forking["metadata"]["harnesses"]) == {*REAL_CLIS, "opencode", "gemini"}
    assert (healthy("relay", relay, metrics_port), healthy("node", node)) == (True, True)
    node.stop()
    relay.stop()
    assert (healthy("relay", relay, metrics_port), healthy("node", node)) == (False, False)
    assert {stage.declared["USER"] for stage in stages.values()} == {"10001:10001"}
    assert stages["node"].declared["VOLUME"] == stages["node"].env["HOME"]
    assert f"relay:{stages['relay'].declared['EXPOSE']}" in (CHECKOUT / "deploy/Caddyfile").read_text()


def test_the_docs_show_the_compose_file_as_it_is():
    assert f"```yaml\n{COMPOSE}```" in (CHECKOUT / "docs/container.md").read_text()

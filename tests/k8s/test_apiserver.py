"""A real API server judges the overlays.

CRDS must name a folder with the RayService, PodMonitor and PrometheusRule definitions.
"""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack

import pytest

from loadtest.ports import reserve_port
from tests.support.data import needs
from tests.support.manifests import OVERLAYS, objects, pods, rendered
from tests.support.processes import running, wait_until

pytestmark = [
    pytest.mark.long,
    needs("kustomize", "etcd", "kube-apiserver", "kubectl", "openssl"),
    pytest.mark.skipif("CRDS" not in os.environ, reason="CRDS names no folder"),
]
APPLY = ("apply", "--server-side", "--validate=strict", "--warnings-as-errors", "-f")


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, token, port = tmp_path_factory.mktemp("kube"), secrets.token_hex(), reserve_port(3)
    clients, peers = (f"http://127.0.0.1:{port + n}" for n in (1, 2))
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "key"], check=True)
    etcd = ["etcd", f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"]
    server = f"""kube-apiserver --etcd-servers={clients} --bind-address=127.0.0.1
        --advertise-address=127.0.0.1 --secure-port={port} --endpoint-reconciler-type=none
        --cert-dir=. --token-auth-file=tokens --service-account-issuer=test
        --service-account-key-file=key --service-account-signing-key-file=key
        --service-cluster-ip-range=10.0.0.0/24 --disable-admission-plugins=ServiceAccount"""

    def run(*arguments, given=None):
        login = [f"--server=https://127.0.0.1:{port}", f"--token={token}"]
        login += [f"--certificate-authority={folder}/apiserver.crt", f"--cache-dir={folder}"]
        command = ["kubectl", "--kubeconfig=/dev/null", *login, *arguments]
        return subprocess.run(command, input=given, capture_output=True, text=True)

    with ExitStack() as stack:
        for command in ([*etcd, f"--listen-peer-urls={peers}"], server.split()):
            stack.enter_context(running(command, folder / f"{command[0]}.log", cwd=folder))
        wait_until(lambda: run("get", "--raw", "/readyz").returncode == 0)
        assert run("create", "-f", os.environ["CRDS"]).returncode == 0
        assert run("wait", "--for=condition=Established", "crd", "--all").returncode == 0
        yield run


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_objects_and_their_pods_are_accepted(kubectl, overlay):
    applied = kubectl(*APPLY, "-", given=rendered(overlay))
    assert (applied.returncode, applied.stderr) == (0, "")
    for pod in pods(overlay).values():
        created = kubectl(*APPLY, "-", "--dry-run=server", given=json.dumps(pod))
        assert (created.returncode, created.stderr) == (0, "")


def test_it_would_refuse_a_root_pod_and_an_unknown_field(kubectl):
    kubectl(*APPLY, "-", given=rendered("cpu"))
    pod, [service] = pods("cpu")["decider"], objects("cpu", "RayService")
    del pod["spec"]["securityContext"]
    service["spec"]["rayClusterConfig"]["autoscale"] = True
    assert "PodSecurity" in kubectl(*APPLY, "-", given=json.dumps(pod)).stderr
    assert "autoscale" in kubectl(*APPLY, "-", given=json.dumps(service)).stderr

"""The manifests, on a real API server that has no node."""

import json
import secrets
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
import tomllib
from pod import MANIFESTS, Pod, manifest, output
from wire import eventually

Kubectl = Callable[..., subprocess.CompletedProcess[str]]
STRICT = ("--validate=strict", "--warnings-as-errors")
QUEUE_SECONDS, DEFAULT_TIMEOUT_SECONDS = 30, 120


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Kubectl]:
    folder, token = tmp_path_factory.mktemp("cluster"), secrets.token_hex()
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    output("openssl", "genrsa", "-out", folder / "accounts.pem", "2048")
    etcd = """etcd --listen-client-urls=http://127.0.0.1:2379 --data-dir=etcd
        --advertise-client-urls=http://127.0.0.1:2379 --listen-peer-urls=http://127.0.0.1:2380"""
    server = """kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=.
        --bind-address=127.0.0.1 --advertise-address=203.0.113.10 --endpoint-reconciler-type=none
        --token-auth-file=tokens --service-cluster-ip-range=10.96.0.0/24
        --service-account-issuer=https://cluster.example --service-account-key-file=accounts.pem
        --service-account-signing-key-file=accounts.pem"""
    client = ["kubectl", "--server=https://127.0.0.1:6443", f"--token={token}", "--namespace=mcp"]
    client.append(f"--certificate-authority={folder / 'apiserver.crt'}")
    client.append("--tls-server-name=kubernetes")

    def run(*arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return Pod.finish([*client, *map(str, arguments)], stdin)

    with ExitStack() as cleanup:
        log = cleanup.enter_context((folder / "log").open("w"))
        started = []
        for command in (etcd, server):
            process = subprocess.Popen(command.split(), cwd=folder, stdout=log, stderr=log)
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
            started.append(process)

        def is_ready() -> bool:
            assert all(it.poll() is None for it in started), (folder / "log").read_text()[-3000:]
            return run("get", "--raw=/readyz").returncode == 0

        eventually(is_ready)
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        output(*client, "create", "namespace", "mcp")
        output(*client, "label", "namespace", "mcp", *levels)
        # A controller would make this.
        output(*client, "create", "serviceaccount", "default")
        yield run


def test_they_apply_with_no_warning_and_a_misspelt_field_does_not(kubectl: Kubectl) -> None:
    applied = kubectl("apply", *STRICT, "--kustomize", MANIFESTS)
    assert applied.returncode == 0, applied.stderr
    assert applied.stdout.count(" created") == 6

    misspelt = json.dumps(manifest("Deployment")).replace("livenessProbe", "livenesProbe")
    refused = kubectl("apply", *STRICT, "--filename=-", stdin=misspelt)
    assert refused.returncode != 0 and "livenesProbe" in refused.stderr


def test_the_pod_is_admitted_as_restricted_and_a_looser_one_is_not(kubectl: Kubectl) -> None:
    template = manifest("Deployment")["spec"]["template"]
    pod = json.dumps(template | {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}})
    create = ("create", *STRICT, "--dry-run=server", "--filename=-")
    admitted = kubectl(*create, stdin=pod)
    assert admitted.returncode == 0, admitted.stderr

    refused = kubectl(*create, stdin=pod.replace("RuntimeDefault", "Unconfined"))
    assert refused.returncode != 0 and 'violates PodSecurity "restricted' in refused.stderr


def test_they_agree_with_each_other() -> None:
    template = manifest("Deployment")["spec"]["template"]
    ports = {port["name"] for port in template["spec"]["containers"][0]["ports"]}
    for name in ("rappmcp", "rappmcp-metrics"):
        service = manifest("Service", name)["spec"]
        assert service["selector"].items() <= template["metadata"]["labels"].items()
        assert {port["targetPort"] for port in service["ports"]} <= ports
    volumes = template["spec"]["volumes"]
    for claim in filter(None, (it.get("persistentVolumeClaim") for it in volumes)):
        assert manifest("PersistentVolumeClaim", claim["claimName"])

    drain = tomllib.loads(manifest("ConfigMap")["data"]["rappmcp.toml"])["http"]["drain"]
    readiness = template["spec"]["containers"][0]["readinessProbe"]
    assert readiness["periodSeconds"] * readiness["failureThreshold"] < drain
    longest = drain + QUEUE_SECONDS + DEFAULT_TIMEOUT_SECONDS
    assert template["spec"]["terminationGracePeriodSeconds"] > longest

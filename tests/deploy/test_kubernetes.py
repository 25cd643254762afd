"""The manifests on a real control plane, and the pods that it makes of them on Docker, in the kubelet's place."""

import base64
import json
import os
import sys
from pathlib import Path

import pytest
from containers import Network, inside, mine_in, wait_until_serving
from namespaces import Host
from real_mesh import wait_until
from shipping import SHOPS, TOP, need, right_itemsets, run

pytestmark = pytest.mark.timeout(1200)
MANIFESTS = TOP / "docker" / "kubernetes"


class ControlPlane:
    """etcd, the API server and the controllers of StatefulSets and service accounts, on one host's loopback."""

    def __init__(self, host, folder):
        self.host, self.folder = host, folder
        config, key, tokens = folder / "config", folder / "accounts.pem", folder / "tokens.csv"
        self.env = {"KUBECONFIG": config, "HOME": folder, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        run("openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", key)
        tokens.write_text("test,test,1,system:masters\n")
        cluster = {"server": "https://127.0.0.1:6443", "certificate-authority": str(folder / "apiserver.crt")}
        access = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": "test"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "shops"}}],
        }
        config.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "test", **access}))
        host.spawn(folder / "etcd.log", "etcd", f"--data-dir={folder / 'etcd'}")
        host.spawn(
            folder / "apiserver.log",
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-account-issuer=test",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--token-auth-file={tokens}",
            f"--cert-dir={folder}",
        )
        wait_until(lambda: self.kubectl("get", "--raw=/readyz", check=False).stdout == "ok", 200)
        controllers = "--controllers=statefulset,serviceaccount", "--leader-elect=false", "--secure-port=0"
        host.spawn(folder / "controllers.log", "kube-controller-manager", f"--kubeconfig={config}", *controllers)

    def kubectl(self, *arguments, **options):
        return self.host.run("kubectl", *arguments, env=self.env, **options)

    def get(self, what):
        return json.loads(self.kubectl("get", what, "--output=json").stdout)

    def admit(self, sites):
        self.host.run(MANIFESTS / "admit.sh", self.folder / "identities", sites, env=self.env)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    need("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "openssl")
    with Host() as host:
        cluster = ControlPlane(host, tmp_path_factory.mktemp("kubernetes"))
        cluster.kubectl("create", "namespace", "shops")
        cluster.kubectl("label", "namespace", "shops", "pod-security.kubernetes.io/enforce=restricted")
        cluster.admit(3)
        cluster.kubectl("apply", "--validate=strict", "--warnings-as-errors", "--kustomize", MANIFESTS)
        wait_until(lambda: len(cluster.get("pods")["items"]) == 3, 200)
        yield cluster


class Pod:
    """Does what the kubelet would with a pod's volumes, security settings and commands."""

    def __init__(self, cluster, spec, image, network, folder):
        self.cluster, self.image, self.network, self.folder = cluster, image, network, folder
        self.name, self.spec = spec["metadata"]["name"], spec["spec"]
        self.claim = network.volume()

    def start(self):
        volumes = {volume["name"]: self._source(volume) for volume in self.spec["volumes"]}
        for container in self.spec["initContainers"]:
            run("docker", "run", "--rm", "--network=none", *self._arguments(container, volumes))
        [container] = self.spec["containers"]
        host_name = f"{self.spec['hostname']}.{self.spec['subdomain']}"
        self.container = self.network.start(host_name, "--no-healthcheck", *self._arguments(container, volumes))

    def probes(self):
        [container] = self.spec["containers"]
        commands = (container[f"{kind}Probe"]["exec"]["command"] for kind in ("startup", "readiness", "liveness"))
        return [inside(self.container, *command, check=False).returncode for command in commands]

    def _source(self, volume):
        if "persistentVolumeClaim" in volume:
            return self.claim
        folder = self.folder / self.name / volume["name"]
        folder.mkdir(parents=True, exist_ok=True)
        files, mode = {}, 0
        if secret := volume.get("secret"):
            encoded, mode = self.cluster.get(f"secret/{secret['secretName']}")["data"], secret["defaultMode"]
            files = {name: base64.b64decode(text).decode() for name, text in encoded.items()}
        elif config := volume.get("configMap"):
            files, mode = self.cluster.get(f"configmap/{config['name']}")["data"], config["defaultMode"]
        folder.chmod(0o777)
        for name, text in files.items():
            (folder / name).write_text(text)
            (folder / name).chmod(mode)
            os.chown(folder / name, 0, self.spec["securityContext"]["fsGroup"])
        return folder

    def _arguments(self, container, volumes):
        pod, own = self.spec["securityContext"], container["securityContext"]
        yield f"--user={pod['runAsUser']}:{pod['runAsGroup']}"
        yield f"--read-only={own['readOnlyRootFilesystem']}"
        yield from (f"--cap-drop={capability}" for capability in own["capabilities"]["drop"])
        for variable in container.get("env", []):
            assert variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.name"
            yield f"--env={variable['name']}={self.name}"
        for mount in container["volumeMounts"]:
            source = Path(volumes[mount["name"]], mount.get("subPathExpr", "").replace("$(POD_NAME)", self.name))
            yield f"--volume={source}:{mount['mountPath']}:{'ro' if mount.get('readOnly') else 'rw'}"
        program, *words = container.get("command", [None])
        yield from [f"--entrypoint={program}"] if program else []
        yield from (self.image, *words, *container.get("args", []))


def test_the_restricted_policy_admits_the_pods_and_each_has_a_volume(cluster):
    claims = [claim["metadata"]["name"] for claim in cluster.get("persistentvolumeclaims")["items"]]
    assert claims == [f"site-peerd-{number}" for number in range(3)]
    service = cluster.get("service/peerd")["spec"]
    for pod in cluster.get("pods")["items"]:
        assert service["selector"].items() <= pod["metadata"]["labels"].items()
    unconfined = cluster.kubectl("run", "plain", "--image=peerd", "--dry-run=server", check=False)
    assert "violates PodSecurity" in unconfined.stderr


def test_admitting_more_sites_keeps_the_keys_of_the_others(cluster):
    before = cluster.get("secret/peerd-keys")["data"]
    cluster.admit(4)
    after = cluster.get("secret/peerd-keys")
    assert before.items() < after["data"].items() and "annotations" not in after["metadata"]
    for name in "keys/peerd-3.pem", "cards/peerd-3.toml":
        (cluster.folder / "identities" / name).unlink()
    cluster.admit(3)
    assert cluster.get("secret/peerd-keys")["data"] == before


def test_the_pods_own_commands_make_a_mesh_that_outlives_a_pod(cluster, image, tmp_path):
    with Network() as network:
        pods = [Pod(cluster, spec, image, network, tmp_path) for spec in cluster.get("pods")["items"]]
        for pod in pods:
            pod.start()
        for pod, shop in zip(pods, SHOPS.values(), strict=True):
            wait_until_serving(pod.container)
            inside(pod.container, "peerd", "ingest", "--input-format=csv", "-", input=shop.read_text())
        first, second, _ = pods
        assert first.probes() == [0, 0, 0]
        inside(second.container, "peerd", "set", "policy.least_threshold=7")
        run("docker", "rm", "--force", second.container)
        second.start()
        wait_until_serving(second.container)
        assert "\nleast_threshold = 7" in inside(second.container, "peerd", "set").stdout
        assert mine_in(first.container) == right_itemsets()

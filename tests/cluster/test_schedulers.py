"""A real Kubernetes API server and a real Slurm, each started by its test in a network namespace of its own."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import namespaces
import pytest
from support.machine import CORES, ROOT, TINY, gradmark, needs_namespaces, results, wait_for, words

pytestmark = [pytest.mark.full, needs_namespaces]


def serve(stack, name, *command):
    log = stack.enter_context(Path(f"{name}.log").open("w"))  # noqa: SIM115
    process = stack.enter_context(subprocess.Popen(words(*command), stdout=log, stderr=log))
    stack.callback(process.kill)


def test_an_api_server_accepts_each_manifest_under_strict_validation(shared):
    programs = Path(os.environ["GRADMARK_KUBERNETES"]) / "bin"
    subprocess.run([programs / "openssl", "genrsa", "-out", "key.pem", "2048"], check=True)
    Path("tokens.csv").write_text("secret,admin,1,system:masters\n")
    with ExitStack() as stack:
        inside = stack.enter_context(namespaces.linked_pair())[0]
        serve(stack, "etcd", *inside, programs / "etcd", "--data-dir=etcd")
        accounts = [
            "--service-account-key-file=key.pem",
            "--service-account-signing-key-file=key.pem",
            "--service-account-issuer=test",
        ]
        network = [
            "--bind-address=127.0.0.1",
            f"--advertise-address={namespaces.ADDRESSES[0]}",
            "--service-cluster-ip-range=10.232.0.0/24",
        ]
        serve(
            stack,
            "api",
            *inside,
            programs / "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            *accounts,
            *network,
        )

        def kubectl(*arguments, text=None):
            server = [
                "--server=https://127.0.0.1:6443",
                "--token=secret",
                "--insecure-skip-tls-verify",
                "--kubeconfig=/dev/null",
                "--cache-dir=kube",
            ]
            return subprocess.run(
                words(*inside, programs / "kubectl", *server, *arguments),
                input=text,
                capture_output=True,
                text=True,
                check=False,
            )

        wait_for(lambda: kubectl("create", "namespace", "bench").returncode == 0)
        # Pods that would not pass the strictest policy then give warnings.
        kubectl("label", "namespace", "bench", "pod-security.kubernetes.io/warn=restricted").check_returncode()
        for schema in (shared / "crd").glob("*.yaml"):
            if "v1beta2" not in schema.name:
                kubectl("create", "-f", schema).check_returncode()
        kubectl("wait", "--for=condition=established", "crd", "--all").check_returncode()

        everything = (
            "--nodes 4 --gpus 2 --namespace bench --image example/gradmark:1 --resource memory=8Gi "
            "--resource nvidia.com/mig-1g.5gb=1 --node-selector gpu=true --toleration nvidia.com/gpu "
            "--toleration a=b:NoSchedule --volume data:/data --results-volume results --env A=1"
        )
        create = ("create", "--validate=strict", "--warnings-as-errors", "--dry-run=server", "-f", "-")
        cron_job = (ROOT / "docs/nightly.md").read_text().split("```yaml\n")[-1].split("```")[0]
        done = kubectl(*create, "--namespace=bench", text=cron_job)
        assert done.returncode == 0, done.stderr
        for kind in ("tfjob", "mpijob", "pytorchjob", "trainjob", "job"):
            for options in ("--nodes 1", everything, "--nodes 2 --resource rdma/hca=1"):
                text = gradmark("launch", kind, *options.split(), "--", "train", "resnet50").stdout
                done = kubectl(*create, text=text)
                assert done.returncode == 0, (kind, options, done.stderr)
            assert (
                "unknown field" in kubectl(*create, text=text.replace("\nspec:\n", "\nspec:\n  misspelt: 1\n")).stderr
            )


def test_srun_and_sbatch_on_a_one_node_slurm(tmp_path, monkeypatch):
    host = os.uname().nodename.split(".")[0]
    Path("munge.key").write_bytes(os.urandom(128))
    Path("munge.key").chmod(0o600)
    Path("slurm.conf").write_text(f"""
        ClusterName=test
        SlurmctldHost={host}(127.0.0.1)
        SlurmUser=root
        AuthInfo=socket={tmp_path}/munge
        CommunicationParameters=NoCtldInAddrAny
        StateSaveLocation={tmp_path}/state
        SlurmdSpoolDir={tmp_path}/spool
        SlurmctldPidFile={tmp_path}/controller.pid
        SlurmdPidFile={tmp_path}/node.pid
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        MpiDefault=none
        SlurmdParameters=config_overrides
        NodeName={host} NodeAddr=127.0.0.1 CPUs={max(2, len(CORES))}
        PartitionName=all Nodes=ALL Default=YES
    """)
    # Nothing here uses control groups, but slurmd would look for them, and the namespace's /sys has none.
    Path("cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    Path("spool").mkdir()
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    with ExitStack() as stack:
        inside = stack.enter_context(namespaces.linked_pair())[0]
        files = [
            f"--{option}={tmp_path}/{name}"
            for option, name in (
                ("socket", "munge"),
                ("key-file", "munge.key"),
                ("pid-file", "munge.pid"),
                ("seed-file", "seed"),
            )
        ]
        serve(stack, "munge", "munged", "--foreground", "--force", *files)
        wait_for(Path("munge").exists)
        serve(stack, "controller", *inside, "slurmctld", "-D")
        serve(stack, "node", *inside, "slurmd", "-D")
        wait_for(
            lambda: "idle" in subprocess.run([*inside, "sinfo"], capture_output=True, text=True, check=False).stdout
        )

        (got,) = results("train", *TINY, "--steps", 2, under=[*inside, "srun", "-n", 2])
        assert (got["samples"], got["software"]["launcher"]) == (16, "srun")
        Path("job.sh").write_text(gradmark("launch", "slurm", "--nodes", 1, "--", "train", *TINY, "--steps", 2).stdout)
        subprocess.run(
            [*inside, "sbatch", "--wait", "--ntasks-per-node=2", "--output=job.log", "job.sh"], check=True, timeout=120
        )
        assert results("report", "job.log")[0]["samples"] == 16

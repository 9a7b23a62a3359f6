import os
import shutil
import subprocess
import tarfile

import pytest

from tests.support import ROOT

AWKWARD = ["decompose", "it's $(touch hacked) `touch hacked`; x\"y", ""]


def launch(script, *words, status=0, **options):
    done = subprocess.run(
        [ROOT / "launch" / script, *words], capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is absent")
def test_shellcheck():
    scripts = [*ROOT.glob("launch/*.sh"), "algebra_jax/experiments/job.sh", ".ci/run"]
    done = subprocess.run(["shellcheck", "-x", *scripts], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("script", ["tpu.sh", "gpu.sh", "slurm.sh"])
def test_help_and_unknown_options(script):
    assert "--dry-run" in launch(script, "--help")
    assert "unknown option --zoen" in launch(script, "--zoen", "z", status=2)


@pytest.mark.parametrize(
    ("script", "resource", "spot"),
    [
        ("tpu.sh", ["tpus", "tpu-vm"], "--spot"),
        ("gpu.sh", ["instances"], "--provisioning-model=SPOT"),
    ],
)
def test_only_create_and_delete_touch_a_paid_machine(fake_program, script, resource, spot):
    calls = fake_program("gcloud")
    assert launch(script, "create", "m", "--zone=z", "--dry-run").startswith("gcloud compute")
    assert "--zone is required" in launch(script, "create", "m", status=2)
    assert calls() == []
    for subcommand in ("install", "logs", "stop"):
        launch(script, subcommand, "m", "--zone", "z")
    assert all("ssh" in words and not {"create", "delete"} & set(words) for words, _ in calls())
    launch(script, "create", "m", "--zone=z", "--spot", "--project=p")
    launch(script, "delete", "m", "--zone=z")
    create, delete = (words for words, _ in calls()[-2:])
    assert create[: 3 + len(resource)] == ["compute", *resource, "create", "m"]
    assert {spot, "--zone=z", "--project=p"} <= set(create)
    assert delete == ["compute", *resource, "delete", "m", "--zone=z"]


@pytest.mark.parametrize(
    ("script", "words", "added"),
    [
        ("gpu.sh", AWKWARD, []),
        ("gpu.sh", ["train"], ["--config.run.accelerator=gpu"]),
        (
            "tpu.sh",
            ["train", "--workdir=gs://b/a b"],
            ["--config.run.accelerator=tpu", "--distributed"],
        ),
    ],
)
def test_arguments_reach_the_remote_program_unchanged(fake_program, tmp_path, script, words, added):
    received = fake_program("algebra-jax")
    (tmp_path / "algebra-jax/.venv").mkdir(parents=True)
    (tmp_path / "algebra-jax/.venv/bin").symlink_to(tmp_path / "bin")
    remote = "next(w[10:] for w in sys.argv if w.startswith('--command='))"
    fake_program("gcloud", f"subprocess.run(['sh', '-c', {remote} + ' wait'], check=True)")
    launch(script, "run", "m", "--zone=z", "--", *words, cwd=tmp_path)
    assert (tmp_path / "algebra-jax/run.status").read_text() == "0\n"
    assert received() == [[words + added, ""]]
    assert not list(tmp_path.rglob("hacked"))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_copy_sends_the_checkout_and_its_commit_to_every_worker(fake_program, tmp_path):
    calls = fake_program(
        "gcloud", f"'scp' in sys.argv and subprocess.run(['cp', sys.argv[5], {str(tmp_path)!r}])"
    )
    launch("tpu.sh", "copy", "m", "--zone=z")
    with tarfile.open(tmp_path / "algebra_jax.tar") as archive:
        assert {".commit", "setup.py", "configs/quickstart.py"} <= set(archive.getnames())
    assert ["--worker=all" in words for words, _ in calls()] == [True, True]


def test_slurm_runs_on_every_node_and_requeues_before_the_time_limit(fake_program, tmp_path):
    submitted, requeued = fake_program("sbatch"), fake_program("scontrol")
    assert "#!/bin/bash" in launch("slurm.sh", "--dry-run", "--", "train")
    assert submitted() == []
    launch("slurm.sh", "--nodes=2", "--gpus=4", "--", *AWKWARD)
    [(options, script)] = submitted()
    assert {"--requeue", "--nodes=2", "--ntasks-per-node=4", "--gpus-per-node=4"} <= set(options)
    signalled = fake_program("scancel", "open('told', 'w')")
    started = fake_program(
        "srun",
        "import signal; os.kill(os.getppid(), signal.SIGUSR1)\n"
        "while not os.path.exists('told'): pass\nsys.exit(143)",
    )
    done = subprocess.run(["bash", "-c", f"SLURM_JOB_ID=7\n{script}"], cwd=tmp_path, timeout=120)
    assert done.returncode == 143
    assert started()[0][0][-4:] == [*AWKWARD, "--distributed"]
    assert (signalled()[0][0], requeued()[0][0]) == (["--signal=TERM", "7"], ["requeue", "7"])


@pytest.mark.parametrize(
    ("signal", "status", "requeues"),
    [
        ("USR1", 143, True),  # the warning before the time limit
        (None, 143, True),  # a preemption's grace period, which reaches the tasks alone
        ("TERM", 143, False),  # scancel
        (None, 1, False),
        (None, 0, False),
    ],
)
def test_a_task_of_an_array_requeues_itself_alone(fake_program, tmp_path, signal, status, requeues):
    requeued, _ = fake_program("scontrol"), fake_program("scancel")
    send = f"import signal; os.kill(os.getppid(), signal.SIG{signal})" if signal else ""
    fake_program("srun", f"{send}\nsys.exit({status})")
    numbers = {"SLURM_JOB_ID": "7", "SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "3"}
    job = ["bash", ROOT / "algebra_jax/experiments/job.sh", "run"]
    assert subprocess.run(job, env=os.environ | numbers, timeout=120).returncode == status
    assert [words for words, _ in requeued()] == [["requeue", "7_3"]] * requeues


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
@pytest.mark.parametrize(
    ("state", "verbs"),
    [("PREEMPTED", "list delete create scp ssh ssh ssh ssh"), ("CREATING", "list")],
)
def test_a_preempted_spot_tpu_is_made_again_and_resumes(fake_program, state, verbs):
    calls = fake_program("gcloud", f"'list' in sys.argv and print({state!r})")
    words = ["resume", "m", "--zone=z", "--type=v6e-8", "--", "train"]
    assert "gs://" in launch("tpu.sh", *words, "--workdir=runs", status=2)
    launch("tpu.sh", *words, "--workdir=gs://b/run")
    made = [words for words, _ in calls()]
    assert [words[3] for words in made] == verbs.split()
    if state == "PREEMPTED":
        assert {"--spot", "--version=v2-alpha-tpuv6e"} <= set(made[2])
        assert ("doctor" in str(made[-2]), "gs://b/run" in str(made[-1])) == (True, True)
        assert "--workdir=gs://b/run" in str(made[-2])
        assert "jax==0.12" in str(made[-3])


def gcloud_that_sees(state, found="", failing=""):
    """A machine in this state, whose run is `found`. Any call that holds `failing` fails."""
    return (
        f"line = ' '.join(sys.argv)\n"
        f"'list' in sys.argv and print({state!r})\n"
        f"'echo bare' in line and print({found!r})\n"
        f"sys.exit(bool({failing!r}) and {failing!r} in line)"
    )


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
@pytest.mark.parametrize(
    ("state", "found", "changes", "installs", "runs"),
    [
        ("TERMINATED", "143", ["start"], False, True),
        ("TERMINATED", "bare", ["start"], True, True),
        ("", "", ["create"], True, True),
        ("RUNNING", "live", [], False, False),
        ("RUNNING", "0", [], False, False),
    ],
)
def test_a_spot_gpu_resumes(fake_program, state, found, changes, installs, runs):
    calls = fake_program("gcloud", gcloud_that_sees(state, found))
    launch("gpu.sh", "resume", "m", "--zone=z", "--", "train", "--workdir", "runs/a")
    made = [words for words, _ in calls()]
    assert [words[2] for words in made if words[1] == "instances"] == ["list", *changes]
    assert ("doctor" in str(made), "nohup" in str(made)) == (installs, runs)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
@pytest.mark.parametrize(
    ("script", "state", "last"), [("tpu.sh", "READY", "delete"), ("gpu.sh", "RUNNING", "stop")]
)
def test_watching_stops_paying_when_the_set_up_keeps_failing(fake_program, script, state, last):
    calls = fake_program("gcloud", gcloud_that_sees(state, "bare", failing="doctor"))
    words = ["resume", "m", "--zone=z", "--watch", "--poll=0", "--retries=2"]
    said = launch(script, *words, "--", "train", "--workdir=gs://b/r", status=1, timeout=120)
    assert ("set-up failed" in said, "capacity" in said) == (True, False)
    assert sum("doctor" in str(words) for words, _ in calls()) == 2
    assert last in calls()[-1][0]


def test_a_pod_is_not_rented_without_a_key_in_the_agent(fake_program):
    calls, _ = fake_program("gcloud"), fake_program("ssh-add", "sys.exit(1)")
    assert "ssh-add" in launch("tpu.sh", "create", "m", "--zone=z", "--type=v5p-16", status=2)
    assert calls() == []
    fake_program("ssh-add")
    launch("tpu.sh", "create", "m", "--zone=z", "--type=v5p-16")
    assert len(calls()) == 1

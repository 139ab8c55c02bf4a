"""`gradmark tf_cnn_benchmarks`, and its launcher."""

import json
import re
import shlex
import statistics
import sys
from pathlib import Path

import pytest
from support.machine import BUILD, HAS_BF16, MPIRUN, ROOT, finish, free_port, gradmark, result, start

LAUNCHER = BUILD / "bin" / "tf_cnn_benchmarks.py"
PUBLISHED = (
    "--batch_size=256 --model=resnet50 --num_batches=100 --num_gpus=1 --variable_update=horovod --use_fp16=True "
    "--xla=True"
)
SHRUNK = [*shlex.split(PUBLISHED), "--batch_size=1", "--num_batches=2", "--num_warmup_batches=1"]
SMALL = ["--model=lenet", "--batch_size=4", "--num_batches=2", "--num_warmup_batches=1"]

# Those of tensorflow/benchmarks at 8fb7907 and of its older branches, each with a value that it must take.
BOOLEANS = """forward_only eval use_fp16 fp16_vars fp16_enable_auto_loss_scale distortions ml_perf datasets_use_caching
datasets_repeat_cached_sample datasets_use_prefetch use_numa_affinity print_training_accuracy ml_perf_compliance_logging
collect_eval_results_async xla xla_compile enable_optimizations freeze_when_forward_only use_tf_layers use_resource_vars
single_l2_loss_op compute_lr_on_cpu sparse_to_dense_grads staged_vars sync_on_finish winograd_nonfused
batchnorm_persistent allow_growth force_gpu_compatible use_unified_memory timestamped_allocator hierarchical_copy
compact_gradient_transfer use_datasets datasets_sloppy_parallel_interleave fuse_decode_and_crop distort_color_in_yiq
use_python32_barrier mkl use_chrome_trace_format cache_data use_multi_device_iterator enable_layout_optimizer
flush_stdout cross_replica_sync logtostderr alsologtostderr"""
INTEGERS = """batch_size num_batches num_warmup_batches num_gpus fp16_inc_loss_scale_every_n task_index
datasets_num_private_threads datasets_parallel_interleave_cycle_length datasets_prefetch_buffer_size num_intra_threads
num_inter_threads tf_random_seed display_every eval_interval_secs eval_during_training_every_n_steps eval_batch_size
num_eval_batches save_model_secs save_model_steps max_ckpts_to_keep summary_verbosity save_summaries_steps
trt_max_workspace_size_bytes autotune_threshold per_gpu_thread_count gpu_kt_max_interval gpu_kt_max_bytes
gpu_kt_max_pending gradient_repacking agg_small_grads_max_bytes agg_small_grads_max_group allreduce_merge_scope
batch_group_size datasets_parallel_interleave_prefetch multi_device_iterator_max_buffer_size kmp_blocktime kmp_settings
verbosity v"""
REALS = """num_epochs fp16_loss_scale momentum rmsprop_decay rmsprop_momentum rmsprop_epsilon adam_beta1 adam_beta2
adam_epsilon weight_decay gradient_clip display_perf_ewma init_learning_rate num_epochs_per_decay learning_rate
learning_rate_decay_factor num_learning_rate_warmup_epochs minimum_learning_rate resnet_base_lr num_eval_epochs
eval_during_training_every_n_epochs stop_at_top_1_accuracy gpu_memory_frac_for_testing"""
TEXTS = """model gpu_indices data_dir data_name resize_method input_preprocessor all_reduce_spec horovod_device ps_hosts
worker_hosts controller_host benchmark_log_dir benchmark_test_id piecewise_learning_rate_schedule eval_dir train_dir
eval_during_training_at_specified_steps eval_during_training_at_specified_epochs backbone_model_path rewriter_config
gpu_thread_mode server_protocol kmp_affinity trace_file tfprof_file graph_file partitioned_graph_file_prefix debugger
result_storage stderrthreshold log_dir"""
CHOICES = """device=GPU data_format=NHWC optimizer=rmsprop variable_update=collective_all_reduce job_name=controller
local_parameter_device=CPU variable_consistency=relaxed trt_mode=INT8 loss_type_to_report=base_loss
network_topology=gcp_v100"""


def tf(*flags, **options):
    return gradmark("tf_cnn_benchmarks", *flags, **options)


def translated(*flags, **options):
    """The equivalent command. The run then stops at once, since it cannot make its folder."""
    told = tf(*flags, "--out=/dev/null/results", code=2, **options).stderr
    return re.search(r"^equivalent: gradmark (.*) --out", told, re.M)[1] + " ", told


def saved():
    (file,) = Path("gradmark-results").rglob("*.json")
    return json.loads(file.read_text())


def totals(text):
    return [float(total) for total in re.findall(r"^total images/sec: (\d+\.\d\d)$", text, re.M)]


def check_published(got, ranks):
    case = got["case"]
    assert (case["model"], case["optimizer"], case["engine"], case["ranks"]) == ("resnet50-v1", "sgd", "tuned", ranks)
    assert got["model"]["parameters"] == 25_557_032 + 2049
    assert (got["samples"], got["window"]["warmup_steps"]) == (2 * ranks, 1)
    assert case["precision"] in (["fp16", "bf16"] if HAS_BF16 else ["fp32"])


def test_the_published_line_as_a_tfjob_with_a_ps_and_four_workers():
    cluster = {"ps": ["127.0.0.1:1"], "worker": [f"127.0.0.1:{free_port()}", *["127.0.0.1:1"] * 3]}
    pods = [
        start(
            LAUNCHER,
            *SHRUNK,
            program=sys.executable,
            env={"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})},
        )
        for role, hosts in cluster.items()
        for index in range(len(hosts))
    ]
    ps, *workers = [finish(pod).stdout for pod in pods]
    check_published(got := saved(), 4)
    assert ps == "Running parameter server 0\n"
    for log in workers:
        assert "Devices:     ['horovod/cpu:0', 'horovod/cpu:1', 'horovod/cpu:2', 'horovod/cpu:3']\n" in log
        assert totals(log) == [pytest.approx(got["throughput"]["value"], abs=0.005)]


def test_the_published_line_under_mpirun():
    log = gradmark(*SHRUNK, program=LAUNCHER, under=[*MPIRUN, "-n", 2]).stdout
    check_published(got := saved(), 2)
    assert totals(log) == [pytest.approx(got["throughput"]["value"], abs=0.005)] * 2


def test_the_output_line_for_line():
    done = tf("--model=lenet", "--num_batches=25", "--print_training_accuracy", "--data_format=NHWC")
    got, lines = saved(), done.stdout.splitlines()
    assert lines[1:14] == [
        "Model:       lenet5",
        "Dataset:     imagenet (synthetic)",
        "Mode:        training",
        "SingleSess:  False",
        "Batch size:  32 global",
        "             32 per device",
        "Num batches: 25",
        "Num epochs:  0.00",
        "Devices:     ['/cpu:0']",
        "NUMA bind:   False",
        "Data format: NHWC",
        "Optimizer:   sgd",
        "Variables:   parameter_server",
    ]
    rows = []
    for count in (1, 10, 20):
        steps = got["steps"][:count]
        rates = [32 / step["seconds"] for step in steps]
        jitter = 1.4826 * statistics.median(abs(rate - statistics.median(rates)) for rate in rates)
        rows.append(
            f"{count}\timages/sec: {statistics.harmonic_mean(rates):.1f} "
            f"+/- {statistics.pstdev(rates) / count**0.5:.1f} (jitter = {jitter:.1f})\t"
            + "\t".join(f"{steps[-1][key]:.3f}" for key in ("loss", "top1", "top5"))
        )
    assert lines[lines.index("==========") + 1 :] == [
        "Generating training model",
        "Initializing graph",
        "Running warm up",
        "Done warm up",
        "Step\tImg/sec\ttotal_loss\ttop_1_accuracy\ttop_5_accuracy",
        *rows,
        "-" * 64,
        f"total images/sec: {25 * 32 / got['seconds']:.2f}",
        "-" * 64,
    ]
    assert got["window"]["warmup_steps"] == 10
    for told in (done.stdout, done.stderr, " ".join(got["notes"])):
        assert "there is no GPU to use" in told
        assert "no tf32, so the precision is fp32" in told
    equivalent = re.search(r"^equivalent: gradmark (.*)", done.stderr, re.M)[1]
    assert result(*shlex.split(equivalent))["case"] == got["case"] | {"streams_steps": False}


def test_the_cluster_flags_with_a_ps_and_a_controller():
    hosts = [f"--worker_hosts=127.0.0.1:{free_port()},127.0.0.1:1", "--ps_hosts=127.0.0.1:1", "--controller_host=a:1"]
    tasks = [
        start("tf_cnn_benchmarks", *SMALL, *hosts, f"--job_name={role}", f"--task_index={index}")
        for role, index in [("worker", 1), ("ps", 0), ("worker", 0), ("controller", 0)]
    ]
    second, ps, first, controller = [finish(task).stdout for task in tasks]
    assert "Devices:     ['/job:worker/replica:0/task:1/cpu:0']\n" in second
    assert "Batch size:  8 global\n" in first
    assert totals(first) == totals(second) == totals(controller) == [round(saved()["throughput"]["value"], 2)]
    assert not totals(ps)


def test_independent_devices_exchange_nothing():
    got = result("tf_cnn_benchmarks", *SMALL, "--device=cpu", "--num_gpus=2", "--variable_update=independent")
    assert (got["origin"], got["samples"], got["communication"]["bytes_per_step"]) == ("unsynchronized", 16, None)


def test_a_checkpoint_is_resumed_in_full_and_scored(shared):
    data = [f"--data_dir={shared}/tfrecord/tf_cnn_benchmarks", "--train_dir=kept/here", "--optimizer=momentum"]
    assert "finds no checkpoint" in tf(*SMALL, *data, "--eval", code=2).stderr
    first, second = (result("tf_cnn_benchmarks", *SMALL, *data, "--distortions") for _ in range(2))
    assert [(got["samples"], got["case"]["weights"]) for got in (first, second)] == [
        (8, None),
        (8, "kept/here/lenet.safetensors"),
    ]
    assert (first["case"]["distortions"], first["case"]["optimizer"]) == (True, "nesterov")
    assert [file.name for file in Path("kept/here").iterdir()] == ["lenet.safetensors"]
    log = tf(*SMALL, *data, "--eval", "--display_every=2").stdout
    assert re.search(r"\n2\t[\d.]+ examples/sec\nAccuracy @ 1 = [\d.]{6} Accuracy @ 5 = [\d.]{6} \[8 examples]\n-", log)


def test_forward_only_has_no_loss_and_a_failed_run_no_total():
    log = tf(*SMALL, "--forward_only").stdout
    assert "Mode:        forward only\n" in log
    assert ")\tnan\tnan\tnan\n" in log
    assert saved()["case"]["mode"] == "infer"
    diverged = tf(*SMALL, "--init_learning_rate=1e9", "--num_batches=9", code=1)
    assert "total images/sec" not in diverged.stdout
    assert "invalid: " in diverged.stderr


def test_every_documented_flag_parses():
    flags = [f"--{no}{name}" for name in BOOLEANS.split() for no in ("", "no")]
    for names, value in ((INTEGERS, 3), (REALS, 0.5), (TEXTS, "x")):
        flags += [f"--{name}={value}" for name in names.split()]
    flags += [f"--{pair}" for pair in CHOICES.split()]
    # Refusals come after parsing, in the order of the alphabet.
    assert tf(*flags, code=2).stderr.startswith("error: --backbone_model_path=x is refused")


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("", "train trivial --classes 1001 --batch 32 --steps 100 --warmup 10 --precision tf32 "),
        ("-model resnet50_v1.5 -batch_size 0x10", "train resnet50 --classes 1001 --batch 16 "),
        ("--model=alexnet --num_batches=0", "alexnet-tf --classes 1001 --batch 512 --steps 100 "),
        ("--num_epochs=0.1 --batch_size=64 --num_gpus=2", "--steps 1001 "),
        ("--autotune_threshold=3", "--warmup 45 "),
        ("--use_fp16 --nouse_fp16 --xla=T", "--precision tf32 --nearest-precision --engine tuned "),
        ("--device=CPU --num_intra_threads=4 --num_gpus=2", "--threads 2 "),
        ("--job_name= --ps_hosts= --worker_hosts= --task_index= --data_dir= --flush_stdout=true --", "--engine torch "),
        ("--gone=1 --nolost --undefok=gone,lost --nofp16_vars --cross_replica_sync", "train trivial "),
        (
            "\u2013use_fp16 \u2014model=vgg11",
            "vgg11 --classes 1001 --batch 64 --steps 100 --warmup 10 --precision fp16",
        ),
    ],
)
def test_translations(flags, wanted):
    words = flags.split()
    told = tf("--out=/dev/null/results", *words, code=2).stderr
    assert wanted in re.search(r"^equivalent: .*", told, re.M)[0]


def test_the_variables_for_precision():
    assert "--precision fp16 " in translated(env={"TF_ENABLE_AUTO_MIXED_PRECISION": "1"})[0]
    assert "--precision fp32 " in translated(env={"NVIDIA_TF32_OVERRIDE": "0"})[0]


def test_flag_files_nest_and_later_flags_win():
    Path("inner").write_text("// a comment\r\n--batch_size\r\n7\r\n--flagfile=outer\r\n", encoding="utf-16")
    Path("outer").write_text("# another\n\n  --model=vgg16  \n--flagfile=~/inner\n--num_batches=5\n--mkl\n")
    command, told = translated("--num_batches=3", "--flagfile", "outer", "--model=vgg19", env={"HOME": str(Path.cwd())})
    assert command.startswith("train vgg19 --classes 1001 --batch 7 --steps 5 ")
    assert "inner, line 4: outer includes itself" in told
    assert "--mkl is ignored" in told
    Path("outer").write_text("--mkl\n--batch_size=many\n")
    assert "outer, line 2: --batch_size cannot be 'many'" in tf("--flagfile=outer", code=2).stderr


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("--use_fp16 False", "'False' is no flag"),
        ("--use_fp16=yes", "true or false"),
        ("--noxla=true", "takes no value"),
        ("--batch-size=4", "did you mean --batch_size?"),
        ("--model", "needs a value"),
        ("--model=nasnet", "choose one of trivial"),
        ("--data_name=cifar10", "cifar10 is refused"),
        ("--nocross_replica_sync", "no asynchronous updates"),
        ("--num_batches=5 --num_epochs=1", "give one of them"),
        ("--batch_size=-1", "cannot be -1"),
        ("--display_every=0", "cannot be 0"),
        ("--job_name=worker", "needs --worker_hosts"),
        ("--flagfile=absent", "absent"),
        ("--data_dir=absent", "cannot read absent"),
    ],
)
def test_bad_flags_are_named(flags, wanted):
    done = tf(*flags.split(), code=2)
    assert wanted in done.stderr
    assert not done.stdout


@pytest.mark.parametrize("tool", ["tf_cnn_benchmarks", "nvidia"])
def test_the_manual_has_the_current_table(tool):
    assert gradmark(tool, "--helpmarkdown").stdout in (ROOT / "docs" / "migrating.md").read_text()
    assert "--batch_size" in gradmark(tool, "--help").stdout


def test_every_command_takes_a_typeset_dash():
    done = gradmark("models", "\u2013json")
    assert json.loads(done.stdout)
    assert "taken as --json" in done.stderr


def test_the_images_entry_point_takes_an_old_command_line_or_gradmarks():
    Path("tf_cnn_benchmarks.py").symlink_to(LAUNCHER)
    path = f"{BUILD / 'bin'}:{Path(sys.executable).parent}:/usr/bin:/bin"
    image = {"program": ROOT / "packaging" / "entrypoint.sh", "env": {"PATH": path}}
    assert "--num_batches" in gradmark("python", "tf_cnn_benchmarks.py", "--help", **image).stdout
    assert gradmark("--version", **image).stdout.startswith("gradmark ")

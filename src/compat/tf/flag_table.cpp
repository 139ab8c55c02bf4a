#include "compat/tf/tf.h"

namespace gradmark::tf {

const FlagTable& flag_table() {
  using enum Treatment;
  static const FlagTable table(
      "tf_cnn_benchmarks",
      {
          {"model:s=trivial", kHonoured, "the ImageNet classifiers, with 1001 classes"},
          {"batch_size:i=0", kHonoured, "for each device; 0 is the model's default in tf_cnn_benchmarks"},
          {"num_batches:i num_epochs:f", kHonoured, "timed steps, after the warm-up; with neither, 100"},
          {"num_warmup_batches:i autotune_threshold:i", kHonoured,
           "warm-up steps: 10, or 5 times the threshold's square if that is more"},
          {"device:gpu|cpu=gpu num_gpus:i=1", kHonoured, "one rank for each device, on the CPU if there is no GPU"},
          {"use_fp16:b", kHonoured, "fp16 with fp32 weights, or the nearest that the device has"},
          {"xla:b xla_compile:b", kHonoured, "the tuned engine in place of torch"},
          {"forward_only:b", kHonoured, "inference"},
          {"eval:b eval_batch_size:i=0 num_eval_batches:i num_eval_epochs:f", kHonoured,
           "score the checkpoint in --train_dir on the validation split"},
          {"train_dir:s", kHonoured, "holds MODEL.safetensors, which training starts from and replaces"},
          {"optimizer:sgd|momentum|rmsprop|adam=sgd weight_decay:f=0.00004", kHonoured, "momentum is Nesterov's"},
          {"init_learning_rate,learning_rate:f", kHonoured, "a constant rate; by default gradmark's for the model"},
          {"tf_random_seed:i=1234", kHonoured, "the random seed for weights, shuffling and augmentation"},
          {"data_dir:s data_name:s", kHonoured, "real input, for imagenet only"},
          {"distortions:b", kHonoured, "varies the colours of real training images"},
          {"datasets_use_caching,cache_data:b", kHonoured, "preloads the files into the page cache"},
          {"num_intra_threads:i datasets_num_private_threads:i datasets_parallel_interleave_cycle_length:i", kHonoured,
           "threads that compute, decode and read, divided among the devices"},
          {"variable_update:parameter_server|replicated|distributed_replicated|independent|distributed_all_reduce|"
           "collective_all_reduce|horovod=parameter_server",
           kHonoured, "independent exchanges nothing, and the others run as all-reduce"},
          {"job_name:|ps|worker|controller ps_hosts:s worker_hosts:s controller_host:s task_index:i=0", kHonoured,
           "the workers meet at the first one's address; a ps or a controller ends when they do"},
          {"display_every:i=10 display_perf_ewma:f print_training_accuracy:b "
           "loss_type_to_report:total_loss|base_loss=total_loss",
           kHonoured, "shape the step lines; the loss never includes weight decay"},
          {"benchmark_log_dir:s", kHonoured, "gets gradmark's result, and no metric.log"},

          {"data_format:NCHW|NHWC=NCHW", kIgnored, "the engine chooses the layout"},
          {"num_inter_threads:i", kIgnored, "operations run one after another"},
          {"use_numa_affinity:b", kIgnored, "ranks always divide the cores along NUMA boundaries"},
          {"fp16_loss_scale:f fp16_enable_auto_loss_scale:b fp16_inc_loss_scale_every_n:i", kIgnored,
           "the loss scale is always dynamic"},
          {"momentum:f rmsprop_decay:f rmsprop_momentum:f rmsprop_epsilon:f adam_beta1:f adam_beta2:f adam_epsilon:f",
           kIgnored, "the optimisers' constants are fixed, which changes the loss and not the speed"},
          {"piecewise_learning_rate_schedule:s num_epochs_per_decay:f learning_rate_decay_factor:f "
           "num_learning_rate_warmup_epochs:f minimum_learning_rate:f resnet_base_lr:f",
           kIgnored, "the learning rate is constant, which changes the loss and not the speed"},
          {"all_reduce_spec:s local_parameter_device:gpu|cpu horovod_device:s gpu_indices:s hierarchical_copy:b "
           "network_topology:dgx1|gcp_v100 gradient_repacking:i compact_gradient_transfer:b "
           "agg_small_grads_max_bytes:i agg_small_grads_max_group:i allreduce_merge_scope:i server_protocol:s "
           "staged_vars:b sync_on_finish:b",
           kIgnored, "gradients go by bucketed all-reduce, over NCCL or Gloo"},
          {"enable_optimizations:b enable_layout_optimizer:b rewriter_config:s freeze_when_forward_only:b "
           "trt_max_workspace_size_bytes:i use_tf_layers:b use_resource_vars:b single_l2_loss_op:b compute_lr_on_cpu:b "
           "sparse_to_dense_grads:b",
           kIgnored, "there is no TensorFlow graph to tune"},
          {"winograd_nonfused:b batchnorm_persistent:b gpu_thread_mode:s per_gpu_thread_count:i allow_growth:b "
           "force_gpu_compatible:b gpu_memory_frac_for_testing:f use_unified_memory:b timestamped_allocator:b "
           "gpu_kt_max_interval:i gpu_kt_max_bytes:i gpu_kt_max_pending:i mkl:b kmp_blocktime:i kmp_affinity:s "
           "kmp_settings:i",
           kIgnored, "there is no TensorFlow runtime to tune"},
          {"use_datasets:b datasets_use_prefetch:b datasets_prefetch_buffer_size:i batch_group_size:i "
           "datasets_sloppy_parallel_interleave:b datasets_parallel_interleave_prefetch:i use_multi_device_iterator:b "
           "multi_device_iterator_max_buffer_size:i fuse_decode_and_crop:b distort_color_in_yiq:b "
           "use_python32_barrier:b",
           kIgnored, "there is no TensorFlow input pipeline to tune"},
          {"save_model_secs:i save_model_steps:i max_ckpts_to_keep:i", kIgnored,
           "one checkpoint is written, after the timed steps"},
          {"summary_verbosity:i save_summaries_steps:i eval_dir:s collect_eval_results_async:b benchmark_test_id:s "
           "result_storage:s ml_perf_compliance_logging:b trace_file:s use_chrome_trace_format:b tfprof_file:s "
           "graph_file:s partitioned_graph_file_prefix:s debugger:s",
           kIgnored, "TensorFlow's summaries, traces and dumps are not written"},
          {"flush_stdout:b", kIgnored, "every line is flushed"},
          {"logtostderr:b alsologtostderr:b verbosity,v:s stderrthreshold:s log_dir:s showprefixforinfo:b "
           "logger_levels:s",
           kIgnored, "messages always go to stderr"},

          {"fp16_vars:b", kRefused, "weights are always kept in fp32"},
          {"gradient_clip:f", kRefused, "gradmark does not clip this model's gradients"},
          {"cross_replica_sync:b=true variable_consistency:strong|relaxed=strong", kRefused,
           "gradmark has no asynchronous updates; --variable_update=independent gives the ceiling with no exchange"},
          {"trt_mode:|FP32|FP16|INT8", kRefused, "gradmark has no TensorRT engine"},
          {"resize_method:s=bilinear input_preprocessor:s=default ml_perf:b", kRefused,
           "gradmark has only the default preprocessing"},
          {"datasets_repeat_cached_sample:b", kRefused,
           "gradmark cannot repeat one record; --datasets_use_caching also takes the storage out"},
          {"eval_interval_secs:i=0 eval_during_training_every_n_steps:i eval_during_training_every_n_epochs:f "
           "eval_during_training_at_specified_steps:s eval_during_training_at_specified_epochs:s "
           "stop_at_top_1_accuracy:f",
           kRefused,
           "evaluation does not run beside training; use --eval afterwards, or `gradmark train --until-accuracy`"},
          {"backbone_model_path:s", kRefused, "gradmark cannot read TensorFlow's checkpoints"},
      });
  return table;
}

}  // namespace gradmark::tf

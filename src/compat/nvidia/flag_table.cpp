#include "compat/nvidia/nvidia.h"

namespace gradmark::nvidia {

const FlagTable& flag_table() {
  using enum Treatment;
  static const FlagTable table(
      "nvidia",
      {
          {"arch:resnet50|resnext101-32x4d|se-resnext101-32x4d=resnet50", kHonoured,
           "with 1001 classes; resnet50 is v1.5"},
          {"mode:train|train_and_evaluate|evaluate|predict|training_benchmark|inference_benchmark=train_and_evaluate",
           kHonoured,
           "train, evaluate, train_and_evaluate, training_benchmark or inference_benchmark; predict is refused"},
          {"batch_size:i", kHonoured, "for each GPU; required"},
          {"num_iter:i=1 iter_unit:epoch|batch=epoch run_iter:i=-1 warmup_steps:i=50", kHonoured,
           "the length includes the warm-up, and on synthetic data it is always in steps"},
          {"amp,use_tf_amp:b", kHonoured, "fp16 with fp32 weights, or the nearest that the device has"},
          {"xla,use_xla:b", kHonoured, "the tuned engine in place of torch"},
          {"cpu:b gpu_id:i=0", kHonoured, "the device; the CPU if there is no GPU"},
          {"data_dir:s synthetic_data_size:i=224", kHonoured, "real input, or the side of synthetic images"},
          {"dali,use_dali:b data_idx_dir:s", kHonoured,
           "together, JPEGs are decoded on the GPU; the index is not read"},
          {"results_dir:s=. log_filename:s=log.json display_every:i=10", kHonoured, "DLLogger's file and records"},
          {"model_dir:s finetune_checkpoint:s", kHonoured,
           "the folder of ARCH.safetensors, by default --results_dir; other safetensors to start from"},
          {"lr_init:f=0.1", kHonoured,
           "a constant rate, scaled by the global batch over 256; training_benchmark keeps gradmark's own"},
          {"weight_decay:f=0.0001 seed:i", kHonoured, "as given"},

          {"data_format:NHWC|NCHW=NHWC", kIgnored, "the engine chooses the layout"},
          {"static_loss_scale,loss_scale:f=-1 use_static_loss_scaling:b", kIgnored, "the loss scale is always dynamic"},
          {"lr_warmup_epochs:i=5 cosine_lr,use_cosine,use_cosine_lr:b momentum:f=0.9 label_smoothing:f=0 "
           "weight_init:fan_in|fan_out=fan_out",
           kIgnored, "the training recipe is fixed, which changes the loss and not the speed"},
          {"gpu_memory_fraction:f=0.7", kIgnored, "there is no TensorFlow runtime to tune"},
          {"export_dir:s", kIgnored, "no SavedModel is written"},

          {"mixup:f=0", kRefused, "gradmark does not blend images"},
          {"quantize:b quant_delay:i=0 use_qdq:b symmetric:b use_final_conv:b", kRefused,
           "gradmark has no quantisation-aware training"},
          {"to_predict:s", kRefused, "gradmark measures, and does not classify single images"},
      });
  return table;
}

}  // namespace gradmark::nvidia

#include "options/table.h"

#include <fmt/format.h>
#include "base/text/units.h"
#include "options/accelerators.h"
#include "options/fields.h"
#include "options/serving.h"

namespace gradmark {
namespace {

using Text = const std::string&;

void parse_batch(Case& c, Text name, Text value) {
  if (value.empty() || value[0] < 'A') {
    c.batch = static_cast<int>(whole_number(name, value, 1, 1 << 24));
    c.batch_rule = BatchRule::kGiven;
  } else {
    c.batch_rule = index_of_choice("batch", value, {"auto", "max"}) == 0 ? BatchRule::kUsual : BatchRule::kMax;
  }
}

void parse_ranks(Case& c, Text name, Text value) {
  c.searches_ranks = lower_case(value) == "max";
  if (!c.searches_ranks) c.ranks = static_cast<int>(whole_number(name, value, 1, 65536));
}

void parse_concurrency(Case& c, Text name, Text value) {
  c.batch = c.serving.concurrency = static_cast<int>(whole_number(name, value, 1, 1 << 16));
  c.batch_rule = BatchRule::kGiven;
}

void parse_batch_for(Case& c, Text name, Text value) {
  std::map<int, int>& batches = c.batch_for.emplace();
  for (const std::string& pair : split_words(value)) {
    const size_t mark = lower_case(pair).find("gb=");
    if (mark == std::string::npos)
      throw InputError(fmt::format("{}: '{}' is not a memory size with its batch", name, pair),
                       "write it as \"16GB=128 80GB=640\"");
    batches[static_cast<int>(whole_number(name, pair.substr(0, mark), 1, 1 << 16))] =
        static_cast<int>(whole_number(name, pair.substr(mark + 3), 1, 1 << 24));
  }
}

void parse_accuracy(Case& c, Text name, Text value) {
  c.training.until_accuracy = real_number(name, value, /*may_be_zero=*/false);
  if (c.training.until_accuracy > 1)
    throw InputError(fmt::format("{} is a share from 0 to 1, and not {}", name, value), "write 85% as 0.85");
}

void parse_prompt_tokens(Case& c, Text name, Text value) {
  std::tie(c.serving.least_prompt_tokens, c.serving.prompt_tokens) = parse_lengths(name, value);
}

void parse_new_tokens(Case& c, Text name, Text value) {
  std::tie(c.serving.least_new_tokens, c.serving.new_tokens) = parse_lengths(name, value);
}

Precision parse_wire(Text name, Text value) {
  index_of_choice(name.substr(2), value, {"fp32", "bf16", "fp16"});
  return parse_name<Precision>(name, value);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): a member's path cannot be put in parentheses.
#define AT(path) +[](Case& c) -> auto& { return c.path; }

std::vector<CaseOption> make_options() {
  using namespace fields;
  using namespace needs;
  using enum KeyRole;
  constexpr const char* kWhat = "What to run";
  constexpr const char* kSize = "The model's size";
  constexpr const char* kServing = "Serving";
  constexpr const char* kServer = "A server of your own";
  constexpr const char* kInput = "Input";
  constexpr const char* kSaving = "Checkpoints";
  constexpr const char* kLength = "How long";
  constexpr const char* kSystem = "The system";
  constexpr Modes kTrain = bit_of(Mode::kTrain);
  constexpr Modes kInfer = bit_of(Mode::kInfer);
  constexpr Modes kData = bit_of(Mode::kData);
  constexpr Modes kProbe = bit_of(Mode::kProbe);
  constexpr Modes kCheckpoint = bit_of(Mode::kCheckpoint);
  constexpr Modes kModels = kTrain | kInfer;
  constexpr Modes kSteps = kModels | kData;
  constexpr Modes kEveryMode = kSteps | kProbe | kCheckpoint;
  constexpr int64_t kMostSteps = 1'000'000'000'000;
  std::vector<std::string> engines = engine_names();
  engines.insert(engines.begin(), kAutoEngine);

  // name, value, member and type, group, modes, role;
  // help, default, rules, traits
  // clang-format off
  return {
      {"engine", "NAME,...", choice(AT(engine), engines), kWhat, kModels, kTuning,
       "what runs the model: auto, " + join(engine_names(),
       ", ") + "; torch is LibTorch, and tuned is gradmark's own compiler",
       "auto, which is tuned on a CPU if it runs the model, and otherwise torch", {kCompute}},
      {"device", "DEVICE,...", parsed(AT(device), [](Text /*name*/, Text value) { return parse_device(value); }),
       kWhat, kSteps | kProbe, kTuning,
       "auto, cpu, cpu:0-3+8-11, cuda, cuda:1, cuda:4-7, or a GPU or MIG UUID", "auto", {}, kKeepsScore},
      {"isa", "NAME,...", choice(AT(system.isa), {"avx2", "avx512"}), kWhat, kModels | kProbe, kVariant,
       "limit the CPU's instruction set to avx2 or avx512", "", {kCompute}, kKeepsScore},
      {"precision", "NAME,...", named(AT(precision)), kWhat, kModels, kWork,
       "fp32, tf32, bf16, fp16 or amp; fp8 for transformers; int8 for inference", "fp32 on a CPU, amp on a GPU",
       {kCompute}},
      {"nearest-precision", "", flag(AT(nearest_precision)), kWhat, kModels, kRecord,
       "if the device lacks that precision, use the nearest one and report it", "", {kCompute.noted()}},
      {"image-size", "PIXELS,...", whole(AT(size.image_size), 1, 8192), kSize, kSteps, kWork,
       "the width and height of the input images", "the model's", {kImages, kDecoding}},
      {"sequence-length", "N,...", whole(AT(size.sequence_length), 1, 1 << 20), kSize, kModels, kWork,
       "the length of each input, in tokens, frames or audio samples", "the model's", {kSequences}},
      {"classes", "N", whole(AT(size.classes), 2, 1 << 20), kSize, kModels, kWork,
       "the number of classes of an image classifier", "the model's", {kClassifier}},
      {"config", "FILE", text(AT(size.config)), kSize, kModels | kCheckpoint, kWork,
       "a Hugging Face config.json that defines the model `llama`", "", {kLlama}},
      {"shape", "SIZES", text(AT(size.shape)), kSize, kInfer, kWork,
       "sizes for an ONNX file's dynamic axes, as NAME=3x224x224,AXIS=128; NAME==VALUE fills an input with a constant",
       "", {kOnnxFile}},
      {"lora", "RANK,...", whole(AT(size.lora), 1, 4096), kSize, kTrain, kWork,
       "fine-tune a language model with LoRA adapters of this rank", "", {kTraining, kLanguageModel}},
      {"scenario", "NAME,...", named(AT(serving.scenario)), kServing, kInfer, kWork,
       "offline, single-stream or server", "offline", {kInference, kCompute}, kForEndpoints},
      {"latency-limit", "TIME,...", parsed(AT(serving.latency_limit), parse_latency_limit), kServing, kInfer, kWork,
       "the SLO on p99 latency in the server scenario, such as 100ms", "", {kInference}, kForEndpoints},
      {"prompt-tokens", "N,...", stored(AT(serving.prompt_tokens), parse_prompt_tokens), kServing, kInfer, kWork,
       "input length for an LLM; a server also takes a range, such as 128-1024", "128", {kInference, kLanguageModel},
       kForEndpoints},
      {"new-tokens", "N,...", stored(AT(serving.new_tokens), parse_new_tokens), kServing, kInfer, kWork,
       "output length for an LLM, or a range", "64", {kInference, kLanguageModel}, kForEndpoints},
      {"concurrency", "N,...", stored(AT(serving.concurrency), parse_concurrency), kServing, kInfer, kRecord,
       "prompts in a batch; for a server, closed-loop users who each send a new request when the last is answered", "",
       {kInference, kLanguageModel}, kForEndpoints},
      {"rate", "RATE,...", real(AT(serving.rate), false), kServing, kInfer, kTuning,
       "requests per second (QPS) for an LLM server, as Poisson arrivals", "", {kInference, kLanguageModel},
       kForEndpoints},
      {"ttft-limit", "TIME,...", parsed(AT(serving.ttft_limit), parse_latency_limit), kServing, kInfer, kWork,
       "the SLO on p99 time to first token (TTFT); without --rate or --concurrency, search for the highest rate that "
       "meets it",
       "", {kInference, kLanguageModel}, kForEndpoints},
      {"tpot-limit", "TIME,...", parsed(AT(serving.tpot_limit), parse_latency_limit), kServing, kInfer, kWork,
       "the SLO on p99 time per output token (TPOT)", "", {kInference, kLanguageModel}, kForEndpoints},
      {"request-timeout", "TIME", parsed(AT(serving.request_timeout), parse_seconds), kServing, kInfer, kRecord,
       "count a request to an LLM server as failed after this long", "5m", {kInference, kLanguageModel},
       kForEndpoints},
      {"quantize", "TYPE,...", named(AT(serving.quantize)), kServing, kInfer, kWork,
       "serve a language model with its weights in int8 or int4", "", {kInference, kLanguageModel}},
      {"kv-cache", "SIZE,...", parsed(AT(serving.kv_cache), parse_bytes), kServing, kInfer, kTuning,
       "memory for the KV cache, such as 4GB", "what a full batch needs, as far as it fits",
       {kInference, kLanguageModel}},
      {"prefill-chunk", "N,...", whole(AT(serving.prefill_chunk), 1, 1 << 16), kServing, kInfer, kTuning,
       "the most prompt tokens in one step of the server", "256 on a CPU, 2048 on a GPU", {kInference, kLanguageModel}},
      {"endpoint", "URL", parsed(AT(endpoint.url), parse_endpoint), kServer, kInfer, kTuning,
       "measure an OpenAI-compatible server, such as http://127.0.0.1:8000/v1; MODEL is the name that it serves", "",
       {kInference}, kNeedsTrust | kNotForTenants | kForEndpoints},
      {"api", "NAME,...", named(AT(endpoint.api)), kServer, kInfer, kTuning,
       "chat or completions; the key comes from OPENAI_API_KEY", "chat", {kEndpoint}, kForEndpoints},
      {"prompts", "FILE", text(AT(endpoint.prompts)), kServer, kInfer, kWork,
       "JSON Lines with `prompt`, or ShareGPT's JSON", "random words", {kEndpoint}, kForEndpoints},
      {"verbatim", "", flag(AT(endpoint.verbatim)), kServer, kInfer, kWork,
       "send --prompts unchanged, without the random prefix that defeats prefix caching", "", {kEndpoint},
       kForEndpoints},
      {"shared-prefix", "N,...", whole(AT(endpoint.shared_prefix), 1, 1 << 20), kServer, kInfer, kWork,
       "start every prompt with the same tokens, to measure a prefix cache", "", {kEndpoint}, kForEndpoints},
      {"batch", "N,...", stored(AT(batch), parse_batch), kWhat, kSteps, kTuning,
       "batch size per rank: a number, auto, or max for the largest that fits", "auto"},
      {"accumulate", "N,...", whole(AT(training.accumulate), 1, 4096), kWhat, kTrain, kTuning,
       "gradient accumulation: micro-batches per optimiser step", "1", {kTraining, kCompute}},
      {"recompute", "", flag(AT(training.recompute)), kWhat, kTrain, kTuning,
       "activation checkpointing: keep only each block's input, and recompute the rest in the backward pass", "",
       {kTraining, kCompute}},
      {"batch-for", "TABLE", stored(AT(batch_for), parse_batch_for), kWhat, kModels, kRecord,
       "the batch that auto picks for each size of GPU memory: \"16GB=128 80GB=640\"", "", {kAutoBatch}},
      {"threads", "N,...", whole(AT(threads), 1, 4096), kWhat, kSteps | kProbe, kTuning,
       "compute threads per rank", "the cores that it may use", {}, kKeepsScore},
      {"no-oversubscribe", "", flag(AT(no_oversubscribe)), kWhat, kSteps, kRecord,
       "skip cases that have more threads or ranks than cores"},
      {"weights", "FILE", text(AT(weights)), kWhat, kModels, kTuning,
       "load pretrained safetensors (timm, torchvision or transformers names), and also report accuracy", "",
       {kBuiltInModel, kCompute}},
      {"save", "FILE", text(AT(training.save)), kWhat, kTrain, kRecord,
       "write the trained weights here, as safetensors", "", {kTraining, kCompute}, kNeedsTrust},
      {"training-accuracy", "", flag(AT(training.training_accuracy)), kWhat, kTrain, kRecord,
       "also report top-1 and top-5 accuracy for each training step", "", {kTraining, kClassifier, kCompute.noted()}},
      {"optimizer", "NAME", named(AT(training.optimizer)), kWhat, kTrain, kCondition,
       "sgd, momentum, nesterov, adam, adamw, rmsprop or adadelta", "the model's", {kCompute, kUpdates}},
      {"learning-rate", "RATE", real(AT(training.learning_rate), true), kWhat, kTrain, kTuning,
       "the optimiser's learning rate", "the model's, or one that suits --optimizer", {kCompute, kUpdates}},
      {"weight-decay", "RATE", real(AT(training.weight_decay), true), kWhat, kTrain, kTuning,
       "the optimiser's weight decay", "the model's", {kCompute, kUpdates}},
      {"seed", "N", parsed(AT(seed), [](Text name, Text value) { return whole_number(name, value, 0, INT64_MAX); }),
       kWhat, kSteps, kRecord,
       "the random seed for weights, shuffling and augmentation", "0", {}, kKeepsScore | kForEndpoints},
      {"profile", "", flag(AT(profile)), kWhat, kModels, kRecord,
       "also time each layer and phase, and write a Chrome trace", "", {kCompute}},
      {"emulate", "RATE,...", stored(AT(emulate), parse_emulated), kWhat, kModels, kCondition,
       "emulate an accelerator by sleeping, to test storage: its images/s, or MLPerf Storage's h100, a100, "
       "unet3d-h100 or unet3d-a100", "",
       {kClassifier, kRealData.noted()}},
      {"ranks", "N,...", stored(AT(ranks), parse_ranks), kRanksGroup, kEveryMode, kTuning,
       "the world size: one process per GPU, or per share of the cores; with --emulate, max finds how many the "
       "storage can feed", "", {kWholeJob}, kNotForTenants},
      {"sync", "NAME,...", named(AT(exchange.sync)), kRanksGroup, kTrain | kProbe, kTuning,
       "gradient synchronisation: all-reduce, none for the ceiling without communication, or always to communicate "
       "even with one rank", "all-reduce",
       {kPeers}, kNotForTenants},
      {"collectives", "NAME,...", named(AT(exchange.collectives)), kRanksGroup, kTrain | kProbe, kTuning,
       "the communication backend: gloo, nccl or mpi", "gloo on CPUs, nccl on GPUs", {kCollectives}, kNotForTenants},
      {"operation", "NAME,...", named(AT(exchange.operation)), kRanksGroup, kProbe, kWork,
       "all-reduce, all-gather, reduce-scatter, all-to-all, broadcast or send-receive", "all-reduce", {kSeveralRanks}},
      {"pairs", "", flag(AT(exchange.pairs)), kRanksGroup, kProbe, kWork,
       "time every pair of ranks, and name a slow node or link", "", {kSeveralRanks}},
      {"gradient-precision", "P,...", parsed(AT(exchange.gradient_precision), parse_wire), kRanksGroup, kTrain, kTuning,
       "the precision in which gradients are sent: fp32, bf16 or fp16", "fp32", {kGradientExchange}, kNotForTenants},
      {"shard", "WHAT,...", named(AT(exchange.shard)), kRanksGroup, kTrain, kTuning,
       "what is sharded over the ranks: none, optimizer (ZeRO-1) or full (FSDP)", "none", {kTraining,
       kGradientExchange},
       kNotForTenants},
      {"project", "RANKS", whole(AT(exchange.project), 2, 1 << 20), kRanksGroup, kTrain, kRecord,
       "project the scaling curve out to this many ranks", "", {kScaling}, kNotForTenants},
      {"project-bandwidth", "RATE", parsed(AT(exchange.project_bandwidth), bandwidth), kRanksGroup, kTrain, kRecord,
       "project for a link of this bus bandwidth, such as 10Gbit", "", {kScaling}, kNotForTenants},
      {"data", "SOURCE,...", text(AT(input.data)), kInput, kModels, kCondition,
       "synthetic, sample, or a folder, file, quoted glob or s3:// URL", "synthetic", {kClassifier}},
      {"split", "NAME", choice(AT(input.split), {"train", "validation"}), kInput, kSteps, kTuning,
       "the data set's split: train or validation", "train for training, validation for inference", {kRealData}},
      {"preprocessing", "TOOL", named(AT(input.preprocessing)), kInput, kSteps, kWork,
       "crop and normalise as tf_cnn_benchmarks or nvidia does", "", {kColourImages, kDecoding}},
      {"distortions", "", flag(AT(input.distortions)), kInput, kTrain | kData, kWork,
       "add colour jitter to training images", "", {kColourImages, kRealData, kUpdates.noted(), kDecoding}},
      {"label-offset", "N", whole(AT(input.label_offset), 0, 1000), kInput, kSteps, kRecord,
       "the first label, 0 or 1", "worked out from the data", {kRealData}},
      {"read-threads", "N,...", whole(AT(input.read_threads), 1, 1024), kInput, kSteps, kTuning,
       "reader threads per rank", "4 for shards, 16 for image files", {kRealData}},
      {"decode-threads", "N,...", whole(AT(input.decode_threads), 1, 1024), kInput, kSteps, kTuning,
       "JPEG decoding threads per rank", "the same as --threads", {kRealData, kDecoding}},
      {"decoder", "WHERE,...", named(AT(input.decoder)), kInput, kModels, kTuning,
       "where JPEGs are decoded: cpu, gpu (nvJPEG) or auto", "cpu", {kRealData, kDecoding, kCompute}},
      {"cache", "STATE,...", named(AT(input.cache)), kInput, kSteps, kCondition,
       "the page cache: cold (evict the data, and prove it), warm (preload it) or as-found", "as-found", {kRealData}},
      {"direct-io", "", flag(AT(input.direct_io)), kInput, kSteps | kCheckpoint, kTuning,
       "bypass the page cache", "", {kRealData}},
      {"no-decode", "", flag(AT(input.no_decode)), kInput, kSteps, kCondition,
       "read records but decode nothing; for --emulate and `data bench`", "", {kRealData}},
      {"skip-damaged", "", flag(AT(input.skip_damaged)), kInput, kSteps, kRecord,
       "skip damaged records, and count them", "", {kRealData}},
      {"before-case", "COMMAND", text(AT(input.before_case)), kInput, kSteps, kTuning,
       "a shell command to run before each case, such as one that clears a server's cache", "", {kNoTenant},
       kKeepsScore | kNeedsTrust | kNotForTenants | kForEndpoints},
      {"to", "PATH,...", text(AT(checkpoints.to)), kSaving, kCheckpoint, kTuning,
       "a folder or s3://BUCKET/PREFIX to write under", "", {}, kNeedsTrust},
      {"subset", "", flag(AT(checkpoints.subset)), kSaving, kCheckpoint, kWork,
       "write only one host's share (8 ranks) of a job of --ranks, or of MLPerf Storage's job for that model"},
      {"keep", "", flag(AT(checkpoints.keep)), kSaving, kCheckpoint, kRecord,
       "keep the last checkpoint instead of deleting it"},
      {"checkpoint-to", "PATH", text(AT(checkpoints.training_to)), kSaving, kTrain, kTuning,
       "a folder or s3://BUCKET/PREFIX, in which each checkpoint replaces the one before", "", {kTraining},
       kNeedsTrust | kNotForTenants},
      {"checkpoint-steps", "N,...", whole(AT(checkpoints.every), 1, kMostSteps), kSaving, kTrain, kCondition,
       "write a checkpoint every N timed steps", "", {kTraining}, kNotForTenants},
      {"checkpoint-async", "", flag(AT(checkpoints.async)), kSaving, kTrain, kTuning,
       "pause only to copy the state to host memory, and write it in the background", "", {kTraining},
       kNotForTenants},
      {"restore", "PATH", text(AT(checkpoints.restore)), kSaving, kTrain, kRecord,
       "resume training from the checkpoint there, on any number of ranks", "", {kTraining}, kNotForTenants},
      {"steps", "N", whole(AT(length.steps), 1, kMostSteps), kLength, kSteps | kCheckpoint, kRecord,
       "timed steps; for `checkpoint`, how many to write and read",
       "until the throughput is steady, for up to a minute; one checkpoint", {},
       kKeepsScore | kSetsLength | kForEndpoints},
      {"requests", "N", whole(AT(length.requests), 1, 10'000'000), kLength, kInfer, kRecord,
       "requests in each trial of an LLM server", "as many as take 30 s; in a search, at least 300",
       {kInference, kLanguageModel}, kKeepsScore | kSetsLength | kForEndpoints},
      {"duration", "TIME", parsed(AT(length.duration), parse_seconds), kLength, kSteps, kRecord,
       "timed length, such as 30s", "", {}, kKeepsScore | kSetsLength | kForEndpoints},
      {"epochs", "N", whole(AT(length.epochs), 1, kMostSteps), kLength, kSteps, kRecord,
       "time this many passes over the data", "", {}, kSetsLength},
      {"until-accuracy", "SHARE", stored(AT(training.until_accuracy), parse_accuracy), kLength, kTrain, kWork,
       "train until held-out top-1 reaches this, such as 0.85", "", {kTraining, kClassifier, kRealData}},
      {"warmup", "N", whole(AT(length.warmup), 0, kMostSteps), kLength, kSteps, kRecord,
       "steps before the clock starts", "2, and at least a second", {}, kKeepsScore | kForEndpoints},
      {"timeout", "TIME", parsed(AT(length.timeout), parse_seconds), kLength, kEveryMode, kRecord,
       "give up on a case after this long, such as 10m", "", {}, kKeepsScore | kForEndpoints},
      {"label", "NAME", text(AT(system.label)), "Output", kEveryMode, kRecord,
       "this system's name in reports", "", {}, kKeepsScore | kForEndpoints},

// Planning reads these itself.
      {"baseline-data", "PATH", {}, kInput, kSteps, kRecord,
       "also run on this local copy of the data with a warm cache, and print the ratio", "", {kRealData.noted()},
       kNotForTenants},
      {"price", "PRICE", stored(AT(system.price)), kSystem, kEveryMode, kRecord,
       "the hourly price: 3.06 per machine, or 2.20/gpu+0.03/core", "", {kWorkToPrice}, kKeepsScore | kForEndpoints},
      {"tag", "KEY=VALUE", {}, kSystem, kEveryMode, kRecord,
       "save this with each result, such as commit=1f2e3d; may be repeated", "", {},
       kKeepsScore | kRepeats | kForEndpoints},
      {"wrap", "COMMAND", stored(AT(system.wrap)), kSystem, kEveryMode, kVariant,
       "start the worker under this command, such as `docker run -i IMAGE`; if repeated, the variants alternate (\"\" "
       "is bare)", "", {},
       kKeepsScore | kNeedsTrust | kRepeats},
      {"worker", "PATH", stored(AT(system.worker)), kSystem, kEveryMode, kVariant,
       "use another build's gradmark-worker, such as the one in an image", "", {},
       kKeepsScore | kNeedsTrust | kRepeats},
      {"repeat", "N", stored(AT(repeat)), kLength, kEveryMode, kRecord,
       "run the whole sweep this many times", "", {}, kKeepsScore | kNotForTenants | kForEndpoints},

// No option sets these.
      {"mode", "", stored(AT(mode)), "", 0, kWork,
       "the command"},
      {"model", "", stored(AT(model)), "", 0, kWork,
       "a built-in model, a Hugging Face folder or id, the path of an ONNX file, or the name that an endpoint serves"},
      {"least-prompt-tokens", "", stored(AT(serving.least_prompt_tokens)), "", 0, kWork,
       "where a range of --prompt-tokens starts; `prompt_tokens` is its end"},
      {"least-new-tokens", "", stored(AT(serving.least_new_tokens)), "", 0, kWork,
       "the same for --new-tokens"},
      {"batch-rule", "", stored(AT(batch_rule)), "", 0, kRecord,
       "where the batch came from"},
      {"baseline", "", stored(AT(input.baseline)), "", 0, kTuning,
       "whether it ran on the copy in --baseline-data"},
      {"tenant", "", stored(AT(tenant)), "", 0, kTuning,
       "its number under `share`, from 1"},
      {"phase", "", stored(AT(phase)), "", 0, kTuning,
       "whether the tenant ran alone or with the others"},
      {"job-ranks", "", stored(AT(checkpoints.job_ranks)), "", 0, kWork,
       "with --subset, the ranks of the whole job"},
      {"searches-ranks", "", stored(AT(searches_ranks)), "", 0, kRecord,
       "whether it is a trial of --ranks max"},
      {"check", "", stored(AT(check)), "", 0, kWork,
       "which part of an acceptance test it is"},
      {"tags", "", stored(AT(system.tags)), "", 0, kRecord,
       "the keys and values of --tag"},
      {"streams-steps", "", stored(AT(streams_steps)), "", 0, kRecord,
       "whether each step was printed as it ended"},
  };
  // clang-format on
}

#undef AT

}  // namespace

const std::vector<CaseOption>& case_options() {
  static const std::vector<CaseOption> options = make_options();
  return options;
}

}  // namespace gradmark

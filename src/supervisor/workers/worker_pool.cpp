#include "supervisor/workers/worker_pool.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/process/environment.h"
#include "base/process/interrupt.h"
#include "machine/device_spec.h"
#include "supervisor/workers/torch_wheel.h"

namespace gradmark {
namespace {

// For a wrapper to take down its container once the worker has gone.
constexpr double kTidyingSeconds = 3;

fs::path own_worker() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "libexec" / "gradmark-worker";
}

std::string worker_path() {
  const fs::path path = own_worker();
  if (::access(path.c_str(), X_OK) != 0) {
    throw Error(fmt::format("cannot run {}: {}", path.string(), errno_text(errno)),
                "keep bin/ and libexec/ side by side");
  }
  return path.string();
}

// The libraries read these as they load, so they must be set before the worker starts.
std::map<std::string, std::string> environment_for(const Assignment& assignment) {
  const Case& settings = assignment.settings;
  std::map<std::string, std::string> variables =
      torch_wheel_variables(settings.system.worker ? *settings.system.worker : worker_path());
  // Huge pages for LibTorch's tensors, as a careful user would ask for.
  variables["THP_MEM_ALLOC_ENABLE"] = environment_variable("THP_MEM_ALLOC_ENABLE").value_or("1");
  // These would make fp32 mean something less, or leave us with fewer threads than the result says.
  variables["ONEDNN_DEFAULT_FPMATH_MODE"] = "STRICT";
  variables["TORCH_ALLOW_TF32_CUBLAS_OVERRIDE"] = "0";
  variables["OMP_DYNAMIC"] = "false";
  variables["OMP_THREAD_LIMIT"] = "8192";
  // MPI's UCX takes 0.4 s to hook into mmap as it loads, which only a worker that talks to others can need.
  if (assignment.task != Task::kBroadcastText && assignment.task != Task::kJoinMpi && !settings.uses_collectives())
    variables["UCX_MEM_EVENTS"] = environment_variable("UCX_MEM_EVENTS").value_or("no");
  // cuBLAS is deterministic only with a fixed workspace.
  if (settings.check == CheckStage::kCorruption) variables["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8";
  if (settings.system.isa == "avx2") {
    variables.insert(
        {{"ONEDNN_MAX_CPU_ISA", "AVX2"}, {"ATEN_CPU_CAPABILITY", "avx2"}, {"MKL_ENABLE_INSTRUCTIONS", "AVX2"}});
  } else if (settings.system.isa == "avx512") {
    variables.insert({{"ONEDNN_MAX_CPU_ISA", "AVX512_CORE_BF16"}, {"MKL_ENABLE_INSTRUCTIONS", "AVX512_E3"}});
  }
  if (const DeviceSpec& device = settings.device; !device.uuid.empty()) variables["CUDA_VISIBLE_DEVICES"] = device.uuid;
  if (const Placement& placement = assignment.placement; placement.separate_gpus && placement.gpu_uuid)
    variables["CUDA_VISIBLE_DEVICES"] = *placement.gpu_uuid;
  return variables;
}

std::vector<std::string> worker_command(const Assignment& assignment) {
  const Case& settings = assignment.settings;
  if (!settings.system.wrap)
    return {settings.system.worker ? fs::absolute(*settings.system.worker).string() : worker_path()};
  std::vector<std::string> command = shell_words(*settings.system.wrap);
  // A container runtime does not pass our environment on.
  command.emplace_back("env");
  for (const auto& [name, value] : environment_for(assignment)) {
    if (name != "THP_MEM_ALLOC_ENABLE" || settings.system.wrap->find(name) == std::string::npos)
      command.push_back(fmt::format("{}={}", name, value));
  }
  command.push_back(settings.system.worker ? *settings.system.worker : worker_path());
  return command;
}

}  // namespace

void WorkerPool::start(const Assignment& assignment) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot make a channel to a worker: " + errno_text(errno), "raise `ulimit -n`, or lower --ranks");
  }
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  auto process = std::make_unique<Process>(worker_command(assignment),
                                           Process::Options{theirs.get(), environment_for(assignment)});
  const int worker_index = assignment.placement.worker_index();
  workers_[worker_index] = {loop_->attach(std::move(ours)), std::move(process), assignment.settings};
  send(worker_index, msg::encode(msg::Assign{assignment}));
}

void WorkerPool::send(int worker_index, const Json& message) {
  if (workers_.contains(worker_index)) loop_->send(workers_[worker_index].link, message);
}

void WorkerPool::stop() {
  for (const auto& [worker_index, worker] : workers_) {
    if (worker.settings.system.wrap) {
      worker.process->adopt_descendants();
    } else {
      worker.process->kill();
    }
  }
  // A worker ends when its channel closes, even in a container that a daemon runs, where no signal of ours arrives.
  for (const auto& [worker_index, worker] : workers_) loop_->close(worker.link);
  const double deadline = now() + kTidyingSeconds;
  for (const auto& [worker_index, worker] : workers_) {
    if (worker.settings.system.wrap) worker.process->wait(deadline - now());
  }
  workers_.clear();
}

std::optional<WorkerMessage> WorkerPool::take(const MessageLoop::Event& event) {
  for (auto& [worker_index, worker] : workers_) {
    if (worker.link != event.link) continue;
    // Once while the worker lives, and so before it can leave orphans; and once more at its end.
    if (worker.settings.system.wrap && (!worker.has_spoken || !event.message)) worker.process->adopt_descendants();
    if (event.message) {
      worker.has_spoken = true;
      return WorkerMessage{worker_index, *event.message};
    }
    Diagnostic outcome{worker.process->wait(1) ? worker.process->outcome() : event.why};
    if (worker.process->was_killed()) {
      outcome.remedy = "if nobody killed it, it ran out of memory, so lower --batch";
    } else if (const auto& wrap = worker.settings.system.wrap; wrap && !worker.has_spoken) {
      outcome.cause += fmt::format(" under `{}`", *wrap);
      outcome.remedy =
          "the wrapper must pass stdin and stdout through untouched (docker run -i), and find `env` and the worker "
          "(--worker PATH)";
    }
    return WorkerMessage{worker_index, msg::encode(msg::Exited{outcome})};
  }
  return std::nullopt;
}

void check_workers(const std::vector<PlannedCase>& cases) {
  for (const PlannedCase& planned : cases) {
    if (planned.settings.endpoint.url) continue;
    const auto& worker = planned.settings.system.worker;
    torch_wheel_variables(worker ? fs::path(*worker) : own_worker());
  }
}

Json ask_worker(const Assignment& assignment, double timeout_seconds) {
  MessageLoop loop(timeout_seconds);
  WorkerPool pool(loop);
  pool.start(assignment);
  for (const double deadline = now() + timeout_seconds; now() < deadline;) {
    throw_if_interrupted();
    const auto event = loop.wait(0.1);
    const auto message = event ? pool.take(*event) : std::nullopt;
    if (!message) continue;
    if (const auto finished = msg::decode_as<msg::Finished>(message->body)) return finished->value;
    const auto exited = msg::decode_as<msg::Exited>(message->body);
    throw Error((exited ? exited->outcome : Diagnostic{"failed"})
                    .prefixed(fmt::format("the worker for '{}' ", assignment.task)));
  }
  throw Error(fmt::format("the worker for '{}' did not finish in {:.0f} s", assignment.task, timeout_seconds),
              "check that every node of the job has started");
}

}  // namespace gradmark

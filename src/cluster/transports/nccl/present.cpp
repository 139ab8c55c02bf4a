#include <c10/cuda/CUDAFunctions.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "base/environment.h"
#include "base/files.h"
#include "base/pseudo_files.h"
#include "cluster/nccl_log.h"
#include "cluster/transports/c10d.h"

namespace gradmark {

std::unique_ptr<Collectives> nccl_collectives(const GroupSetup& setup) {
  const at::Device device(setup.device);
  if (!device.is_cuda()) throw Unsupported("NCCL works only between GPUs", "use --collectives gloo");
  c10::cuda::set_device(device.index());
  if (setup.interface || setup.address.starts_with("127.")) {
    ::setenv("NCCL_SOCKET_IFNAME", ("=" + setup.interface.value_or("lo")).c_str(),
             /*overwrite=*/setup.interface ? 1 : 0);
  }
  // NCCL tells which links it chose only in its log. A user who has asked for that log keeps it.
  std::optional<fs::path> log;
  if (!environment_variable("NCCL_DEBUG")) {
    log = temporary_folder() / fmt::format("gradmark-nccl-{}-{}.log", ::getpid(), setup.rank);
    ::setenv("NCCL_DEBUG", "INFO", 1);
    ::setenv("NCCL_DEBUG_FILE", log->c_str(), 1);
  }
  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = std::chrono::milliseconds(std::llround(1000 * setup.timeout_seconds));
  auto backend =
      c10::make_intrusive<c10d::ProcessGroupNCCL>(c10d_store(setup, "nccl/"), setup.rank, setup.ranks, options);
  return c10d_collectives(setup, std::move(backend), [log] {
    if (!log) return nccl_transport("");
    const std::string text = read_pseudo_file(*log).value_or("");
    ::unlink(log->c_str());
    return nccl_transport(text);
  });
}

}  // namespace gradmark

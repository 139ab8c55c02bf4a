#include "supervisor/sweeps/endpoint_case.h"

#include "base/clock.h"
#include "serving/endpoint/endpoint.h"
#include "serving/endpoint/http_client.h"

namespace gradmark {
namespace {

// Writing to a terminal takes time that the load generator needs.
constexpr double kSecondsBetweenProgress = 0.25;

}  // namespace

void run_endpoint_case(const Leader& leader, const Case& settings, CaseRun& run,
                       const std::function<void(const Progress&)>& on_progress) {
  if (leader.nodes().size() > 1) throw Unsupported("an --endpoint is measured from one node", "use no launcher");
  Result result = blank_result({settings});
  result.ranks = {{.host = result.machine.host, .device = "endpoint"}};
  result.software["libcurl"] = HttpClient::library_version();
  double shown = 0;
  const Measurements measured =
      measure_endpoint(settings, result, [&](const std::string& phase, std::optional<double> share) {
        run.check_time();
        // The case has its reason by now, and this one goes unheard.
        if (run.is_over()) throw Error("the case has ended");
        if (now() < shown + kSecondsBetweenProgress) return;
        on_progress({phase, share});
        shown = now();
      });
  static_cast<Measurements&>(result) = measured;
  run.finish_alone(std::move(result));
}

}  // namespace gradmark

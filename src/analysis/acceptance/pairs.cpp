#include "analysis/acceptance/pairs.h"

#include <fmt/format.h>

#include <algorithm>

namespace gradmark {
namespace {

constexpr double kSlowShare = 0.5;

// The pairs within each node, or those between nodes.
class PairClass {
 public:
  PairClass(const PairMatrix& matrix, const DeviceNames& names, bool across)
      : matrix_(&matrix),
        names_(&names),
        across_(across),
        pairs_(matrix.ends.size()),
        slow_(pairs_),
        best_(pairs_.size()) {
    std::map<std::string, size_t> numbers;
    for (const PairEnd& end : matrix.ends)
      host_of_.push_back(numbers.try_emplace(end.host, numbers.size()).first->second);
    hosts_ = numbers.size();
  }

  void examine(PairFindings& findings) {
    std::vector<double> rates;
    for_each_pair([&](size_t /*a*/, size_t /*b*/, double rate) { rates.push_back(rate); });
    if (rates.empty()) return;
    std::ranges::sort(rates);
    // Bridges make some pairs of a node faster by design. Between nodes, one bad node of three is in most pairs.
    usual_ = rates[across_ ? 3 * rates.size() / 4 : rates.size() / 2];
    findings.were_compared = findings.were_compared || rates.size() > 1;
    const bool has_floor = matrix_->floor && across_ == matrix_->spans_hosts();
    const double floor = has_floor ? matrix_->floor->value : 0;
    if (rates.size() == 1 || (across_ && hosts_ == 2)) {
      findings.remarks.push_back(
          fmt::format("two {} are too few to tell whether a fault lies in one of them or in the link between them",
                      across_ ? "nodes" : "devices"));
    }
    if (rates.back() < floor) {
      findings.faults.push_back(fmt::format("{} is below the floor, at {}{}", every_pair(rates.size()),
                                            rates.size() > 1 ? "best " : "", text_of(rates.back())));
      return;
    }
    least_ = std::max(floor, kSlowShare * usual_);
    count_slow_pairs();
    if (rates[0] >= floor && is_by_design()) {
      findings.remarks.push_back(
          fmt::format("each has {} slower pairs, down to {}, which points to the topology and not to a fault", slow_[0],
                      text_of(rates[0])));
      return;
    }
    blame(findings.faults);
  }

 private:
  template <class Use>
  void for_each_pair(const Use& use) const {
    for (size_t b = 1; b < host_of_.size(); ++b) {
      for (size_t a = 0; a < b; ++a) {
        if ((host_of_[a] != host_of_[b]) == across_) use(a, b, matrix_->between(a, b));
      }
    }
  }

  static std::string text_of(double rate) { return figure_text(rate, "B/s"); }

  std::string name_of_end(size_t end) const {
    const PairEnd& own = matrix_->ends[end];
    return own.device.starts_with("cpu") && hosts_ == host_of_.size() ? own.host : names_->of(own.device, own.host);
  }

  std::string every_pair(size_t count) const {
    if (count == 1) return fmt::format("the pair of {} and {}", name_of_end(0), name_of_end(1));
    return across_ ? "every pair between nodes" : "every pair in " + matrix_->ends[0].host;
  }

  void count_slow_pairs() {
    for_each_pair([&](size_t a, size_t b, double rate) {
      for (const size_t end : {a, b}) {
        ++pairs_[end];
        slow_[end] += rate < least_ ? 1 : 0;
        best_[end] = std::max(best_[end], rate);
      }
    });
  }

  // As in a mesh of NVLinks, or under leaf switches of one size.
  bool is_by_design() const { return slow_[0] > 1 && std::ranges::count(slow_, slow_[0]) == std::ssize(slow_); }

  bool is_bad(size_t end) const { return pairs_[end] > 1 && slow_[end] == pairs_[end]; }

  void blame(std::vector<std::string>& faults) const {
    std::vector<std::vector<size_t>> ends_of(hosts_);
    for (size_t end = 0; end < host_of_.size(); ++end) ends_of[host_of_[end]].push_back(end);
    const auto is_slow = [&](const std::string& name, double best) {
      faults.push_back(fmt::format("{} is slow with every peer, at best {} where {} is usual", name, text_of(best),
                                   text_of(usual_)));
    };
    for (const std::vector<size_t>& ends : ends_of) {
      // With one GPU of each node, nothing is known of the node's others.
      const bool is_whole_node = ends.size() > 1 || matrix_->ends[ends[0]].device.starts_with("cpu");
      if (across_ && is_whole_node && std::ranges::all_of(ends, [&](size_t end) { return is_bad(end); })) {
        is_slow("node " + matrix_->ends[ends[0]].host,
                best_[std::ranges::max(ends, {}, [&](size_t end) { return best_[end]; })]);
        continue;
      }
      for (const size_t end : ends) {
        if (is_bad(end)) is_slow(name_of_end(end), best_[end]);
      }
    }
    for_each_pair([&](size_t a, size_t b, double rate) {
      if (rate >= least_ || is_bad(a) || is_bad(b)) return;
      faults.push_back(fmt::format("the link between {} and {} is slow, at {} where {} is usual", name_of_end(a),
                                   name_of_end(b), text_of(rate), text_of(usual_)));
    });
  }

  const PairMatrix* matrix_;
  const DeviceNames* names_;
  bool across_;
  std::vector<size_t> host_of_;
  size_t hosts_ = 0;
  double usual_ = 0;
  double least_ = 0;
  // For each end.
  std::vector<int> pairs_, slow_;
  std::vector<double> best_;
};

}  // namespace

PairFindings examine_pairs(const PairMatrix& matrix, const DeviceNames& names) {
  PairFindings findings;
  for (const bool across : {true, false}) PairClass(matrix, names, across).examine(findings);
  return findings;
}

}  // namespace gradmark

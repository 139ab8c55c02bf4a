#include "run/leader.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/interrupt.h"
#include "results/json.h"

namespace gradmark {
namespace {

// A parameter server that starts after node 0 has gone would wait out its whole --join-timeout.
constexpr double kWaitForOnlookers = 120;

}  // namespace

std::vector<std::vector<PlannedCase>> Leader::collect_offers() {
  std::vector<std::vector<PlannedCase>> offers{setup_.offer};
  for (size_t node = 1; node < roster_.links.size(); ++node) {
    switchboard_.send(roster_.links[node], {{"type", "offer"}, {"round", round_}});
    std::optional<WorkerMessage> answer;
    while (!(answer = wait(0.1))) throw_if_interrupted();
    offers.push_back(answer->body);
  }
  return offers;
}

void Leader::start(const Assignment& assignment) {
  const int node = node_of_seat_[assignment.placement.seat()] = assignment.placement.node;
  if (node == 0) return crew_.start(assignment);
  switchboard_.send(roster_.links[node], {{"type", "start"}, {"round", round_}, {"assignment", assignment}});
}

void Leader::send(int seat, const Json& message) {
  const int node = node_of_seat_.at(seat);
  if (node == 0) return crew_.send(seat, message);
  switchboard_.send(roster_.links[node], {{"type", "to"}, {"rank", seat}, {"body", message}});
}

std::optional<WorkerMessage> Leader::wait(double seconds) {
  const auto event = switchboard_.wait(seconds);
  if (!event) return std::nullopt;
  if (auto message = crew_.take(*event)) return message;
  const auto node = std::ranges::find(roster_.links, event->link) - roster_.links.begin();
  if (node == std::ssize(roster_.links)) {
    if (!admit(*event)) switchboard_.close(event->link);
    return std::nullopt;
  }
  if (!event->message) {
    roster_.links[node] = -1;
    const int first_rank = total_slots({roster_.nodes.begin(), roster_.nodes.begin() + node});
    throw NodeLost(fmt::format("rank {} on {} {}", first_rank, roster_.nodes[node].host, event->why),
                   "its own log may say why; the job cannot go on without it");
  }
  if (event->message->value("round", -1) != round_) return std::nullopt;
  return WorkerMessage{event->message->at("rank"), event->message->at("body")};
}

void Leader::stop_workers() {
  ++round_;
  for (const Switchboard::Link link : roster_.links) switchboard_.send(link, {{"type", "stop"}});
  crew_.stop();
  node_of_seat_.clear();
}

void Leader::say(const std::string& text) {
  for (const Switchboard::Link link : roster_.links) switchboard_.send(link, {{"type", "say"}, {"text", text}});
}

void Leader::show(const std::string& text) {
  if (std::ssize(roster_.onlookers) < setup_.launch.onlookers) shown_ += text;
  for (const auto* links : {&roster_.links, &roster_.onlookers}) {
    for (const Switchboard::Link link : *links) switchboard_.send(link, {{"type", "show"}, {"text", text}});
  }
}

bool Leader::admit(const Switchboard::Event& event) {
  if (!admit_onlooker(switchboard_, event, roster_)) return false;
  if (!shown_.empty()) switchboard_.send(event.link, {{"type", "show"}, {"text", shown_}});
  return true;
}

void Leader::end(int exit_code, const std::string& reason) {
  crew_.stop();
  const Json farewell{{"type", "end"}, {"code", exit_code}, {"reason", reason}};
  std::set<Switchboard::Link> present(roster_.onlookers.begin(), roster_.onlookers.end());
  present.insert(roster_.links.begin(), roster_.links.end());
  present.erase(-1);
  for (const Switchboard::Link link : present) switchboard_.send(link, farewell);

  const double start = now();
  double last_news = start;
  while (true) {
    const bool hurried = interrupt_signal() != 0;
    const bool awaited = !hurried && exit_code == 0 && std::ssize(roster_.onlookers) < setup_.launch.onlookers &&
                         now() - start < std::min(kWaitForOnlookers, setup_.join_timeout);
    if (!awaited && (present.empty() || now() - last_news > (hurried ? 0.5 : 5))) return;
    const auto event = switchboard_.wait(0.05);
    if (!event) continue;
    if (!event->message) present.erase(event->link);
    if (admit(*event)) {
      switchboard_.send(event->link, farewell);
      present.insert(event->link);
      last_news = now();
    }
  }
}

}  // namespace gradmark

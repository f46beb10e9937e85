#include "scheduler/api/run_waits.hpp"

#include <fmt/core.h>

#include "scheduler/coordination/run_owner.hpp"

namespace perdure {
namespace {

constexpr const char* kLetGoTopic = "let_go";
std::string letting_go_of(const std::string& run_id) { return "let_go/" + run_id; }

}  // namespace

Result<Duration> take_wait(Inputs& inputs) {
  constexpr Duration kLongest = std::chrono::hours(1);
  const std::optional<std::string> text = inputs.text("wait");
  if (!text) return Duration::zero();
  const Result<Duration> wait = parse_duration(*text);
  if (!wait) return Error{errors::kUsage, "wait: " + wait.error().message};
  if (*wait <= kLongest) return *wait;
  return Error{errors::kUsage, fmt::format("wait may be {} at most; ask again when it has passed",
                                           format_duration(kLongest))};
}

RunWaits::RunWaits(Runtime& runtime) : runtime_(runtime) {
  Peers* peers = runtime.peers();
  if (peers == nullptr) return;
  peers->on({kLetGoTopic}, [this](const std::string& run_id) { look_elsewhere(run_id); });
  peers->on({topics::kBeat}, [this](const std::string&) {
    std::set<std::string> runs;
    for (const auto& [key, wait] : waits_) {
      if (wait.watch) runs.insert(key.first);
    }
    for (const std::string& run_id : runs) look_elsewhere(run_id);
  });
}

void RunWaits::answer(const std::string& run_id, const Wait& wait) {
  if (const LiveRun* live = runtime_.loaded(run_id)) {
    wait.reply(live->run);
  } else if (const auto run = runtime_.reader().snapshot(run_id)) {
    wait.reply(**run);
  } else {
    wait.responder->send(refusal(run.error()));
  }
}

// It watches before it looks, so as to hear of what it does not see.
void RunWaits::look_elsewhere(const std::string& run_id) {
  const auto is_of_run = [&](Waits::iterator place) {
    return place != waits_.end() && place->first.first == run_id;
  };
  for (auto place = waits_.lower_bound({run_id, 0}); is_of_run(place); ++place)
    place->second.watch = runtime_.peers()->watch(letting_go_of(run_id), false);
  // A process that is stopping tells how the run stands, as it does of its own.
  if (!is_of_run(waits_.lower_bound({run_id, 0})) || (is_carried(runtime_, run_id) && !runtime_.draining()))
    return;
  for (auto place = waits_.lower_bound({run_id, 0}); is_of_run(place);) answer(run_id, take(place++));
}

void RunWaits::add(const Exchange& exchange, const std::string& run_id, Duration longest, Reply reply) {
  const Key key(run_id, ++asked_);
  const auto time_out = [this, key] { answer(key.first, take(waits_.find(key))); };
  EventLoop& loop = runtime_.loop();
  waits_[key] = {exchange.has_token ? exchange.caller : "", exchange.responder, std::move(reply),
                 loop.at(loop.now() + longest, time_out)};
  exchange.responder->end_if_client_leaves([this, key] {
    if (const auto place = waits_.find(key); place != waits_.end()) take(place);
  });
  if (runtime_.loaded(run_id) == nullptr) look_elsewhere(run_id);
}

void RunWaits::refuse_those_of(std::string_view token) {
  for (auto place = waits_.begin(); place != waits_.end();) {
    if (const auto wait = place++; wait->second.token == token)
      take(wait).responder->send(refusal({errors::kUnauthenticated, "the token has been revoked"}));
  }
}

void RunWaits::on_released(const Run& run) {
  if (Peers* peers = runtime_.peers()) {
    const auto& watchers = peers->watchers();
    if (const auto waiting = watchers.find(letting_go_of(run.id)); waiting != watchers.end()) {
      for (const MemberId member : waiting->second) peers->tell(member, kLetGoTopic, run.id);
    }
    if (!run.rests()) {
      look_elsewhere(run.id);
      return;
    }
  }
  for (auto place = waits_.lower_bound({run.id, 0}); place != waits_.end() && place->first.first == run.id;)
    take(place++).reply(run);
}

RunWaits::Wait RunWaits::take(Waits::iterator place) {
  runtime_.loop().cancel(place->second.timer);
  return std::move(waits_.extract(place).mapped());
}

}  // namespace perdure

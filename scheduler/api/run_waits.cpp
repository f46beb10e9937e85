#include "scheduler/api/run_waits.hpp"

#include <fmt/core.h>

namespace perdure {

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

void RunWaits::add(const Exchange& exchange, const std::string& run_id, Duration longest, Reply reply) {
  const Key key(run_id, ++asked_);
  const auto time_out = [this, key] { take(waits_.find(key)).reply(runtime_.loaded(key.first)->run); };
  EventLoop& loop = runtime_.loop();
  waits_[key] = {exchange.has_token ? exchange.caller : "", exchange.responder, std::move(reply),
                 loop.at(loop.now() + longest, time_out)};
  exchange.responder->end_if_client_leaves([this, key] {
    if (const auto place = waits_.find(key); place != waits_.end()) take(place);
  });
}

void RunWaits::refuse_those_of(std::string_view token) {
  for (auto place = waits_.begin(); place != waits_.end();) {
    if (const auto wait = place++; wait->second.token == token)
      take(wait).responder->send(refusal({errors::kUnauthenticated, "the token has been revoked"}));
  }
}

void RunWaits::on_released(const Run& run) {
  if (waits_.empty()) return;
  for (auto place = waits_.lower_bound({run.id, 0}); place != waits_.end() && place->first.first == run.id;)
    take(place++).reply(run);
}

RunWaits::Wait RunWaits::take(Waits::iterator place) {
  runtime_.loop().cancel(place->second.timer);
  return std::move(waits_.extract(place).mapped());
}

}  // namespace perdure

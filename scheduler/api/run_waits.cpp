#include "scheduler/api/run_waits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "scheduler/views/run_owner.hpp"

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

RunWaits::RunWaits(Runtime& runtime, RequestReads& reads) : runtime_(runtime), reads_(reads) {
  runtime.coordinator().on({kLetGoTopic}, [this](const std::string& run_id) { look_elsewhere(run_id); });
  runtime.coordinator().on({topics::kHeartbeat}, [this](const std::string&) {
    std::set<std::string> runs;
    for (const auto& [key, wait] : waits_) {
      if (wait.watch) runs.insert(key.first);
    }
    for (const std::string& run_id : runs) look_elsewhere(run_id);
  });
}

void RunWaits::add(const std::string& run_id, const Reply& reply, std::string token, Duration longest,
                   Then then) {
  const bool is_here = is_driven_here(runtime_, run_id);
  if ((!is_here && !may_go_on_unloaded()) || !reply.responder().can_wait()) return then(nullptr);
  const Key key(run_id, ++asked_);
  const EventLoop::TimerId timer = runtime_.loop().after(longest, [this, key] { end_waits({key}, nullptr); });
  waits_.emplace(key, Wait{std::move(token), reply, std::move(then), timer});
  reply.responder().end_if_client_leaves([this, key] {
    if (const auto place = waits_.find(key); place != waits_.end()) take(place);
  });
  if (!is_here) look_elsewhere(run_id);
}

std::vector<RunWaits::Key> RunWaits::waits_for(const std::string& run_id, std::uint64_t through) const {
  std::vector<Key> keys;
  const auto end = waits_.upper_bound({run_id, through});
  for (auto place = waits_.lower_bound({run_id, 0}); place != end; ++place) keys.push_back(place->first);
  return keys;
}

void RunWaits::end_waits(const std::vector<Key>& keys, const Run* released) {
  for (const Key& key : keys) {
    if (const auto place = waits_.find(key); place != waits_.end()) take(place).then(released);
  }
}

void RunWaits::look_elsewhere(const std::string& run_id) {
  if (waits_for(run_id, asked_).empty()) return;
  // A process that is stopping tells how the run stands, as it does of its own.
  if (runtime_.draining() && !is_driven_here(runtime_, run_id))
    return end_waits(waits_for(run_id, asked_), nullptr);
  const auto read = [&store = reads_.store(), run_id,
                     is_in_daemon = runtime_.keeps_time()](RunReader& reader) {
    const Result<StoredRun> stored = reader.find(run_id);
    return stored && has_work(stored->summary) &&
           OwnerReader(store, is_in_daemon).is_driven_elsewhere(stored->summary);
  };
  reads_.request(kAnyThread, read, [this, run_id, through = asked_](bool is_elsewhere) {
    // One that is loaded will be released, and is looked at again then.
    if (runtime_.loaded(run_id) != nullptr || runtime_.is_dormant(run_id)) return;
    if (is_elsewhere) {
      watch_elsewhere(run_id, waits_for(run_id, through));
    } else {
      end_waits(waits_for(run_id, through), nullptr);
    }
  });
}

// It looks once more after it has begun to watch, so as to hear of whatever it does not see.
void RunWaits::watch_elsewhere(const std::string& run_id, const std::vector<Key>& keys) {
  const auto is_new = [this](const Key& key) { return !waits_.at(key).watch; };
  if (!runtime_.coordinator().is_shared() || std::ranges::none_of(keys, is_new)) return;
  const auto watch = runtime_.coordinator().subscribe(letting_go_of(run_id), false,
                                                      [this, run_id] { look_elsewhere(run_id); });
  for (const Key& key : keys) waits_.at(key).watch = watch;
}

void RunWaits::refuse_those_of(std::string_view token) {
  for (auto place = waits_.begin(); place != waits_.end();) {
    if (const auto wait = place++; wait->second.token == token)
      take(wait).reply.refuse({errors::kUnauthenticated, "the token has been revoked"});
  }
}

void RunWaits::on_released(const Run& run) {
  Coordinator& coordinator = runtime_.coordinator();
  const auto& subscribers = coordinator.subscribers();
  if (const auto waiting = subscribers.find(letting_go_of(run.id)); waiting != subscribers.end()) {
    for (const MemberId member : waiting->second) coordinator.tell(member, kLetGoTopic, run.id);
  }
  if (may_go_on_unloaded() && run.is_in_progress()) return look_elsewhere(run.id);
  end_waits(waits_for(run.id, asked_), &run);
}

void RunWaits::on_dormant_released(const std::string& run_id, const std::string& /*dag*/) {
  end_waits(waits_for(run_id, asked_), nullptr);
}

RunWaits::Wait RunWaits::take(Waits::iterator place) {
  runtime_.loop().cancel(place->second.timer);
  return std::move(waits_.extract(place).mapped());
}

}  // namespace perdure

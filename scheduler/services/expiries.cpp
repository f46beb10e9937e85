#include "scheduler/services/expiries.hpp"

#include <algorithm>
#include <charconv>

namespace perdure {
namespace {

constexpr std::string_view kExpiryPrefix = "expiry/";
constexpr const char* kExpiryTopic = "expiry";
constexpr std::size_t kExpiriesPerRead = 1024;
// After a long stop every alarm may be due. The runs of one batch share a sync and leave memory together.
constexpr std::size_t kWakesPerSync = 256;
constexpr std::chrono::minutes kPauseAfterFault(1);

std::string expiry_cell(const std::string& run_id) { return std::string(kExpiryPrefix) + run_id; }

Json expiry_value(Timestamp due) { return due.time_since_epoch().count(); }

}  // namespace

Expiries::Expiries(Runtime& runtime, Executor& executor)
    : runtime_(runtime), executor_(executor), timer_(runtime.loop()) {
  executor.time_interrupts_with([this](const Run& run) {
    if (!on_error_ && !run.expiries.empty()) add({run.expiries.begin()->first, run.id});
  });
}

void Expiries::keep_time(std::function<void(const Error&)> on_error) {
  on_error_ = std::move(on_error);
  drop_stale();
  Peers* peers = runtime_.peers();
  if (peers == nullptr) return;
  // Every daemon times every run, since any of them may have it by then.
  peers->on({topics::kGap}, [this](const std::string&) { drop_stale(); });
  peers->on({kExpiryTopic}, [this](const std::string& text) {
    Duration::rep due = 0;
    std::from_chars(text.data(), text.data() + text.size(), due);
    add({Timestamp(Duration(due)), text.substr(text.find(' ') + 1)});
  });
}

Result<void> Expiries::forget(const std::string& run_id) {
  return runtime_.cells().set(expiry_cell(run_id), nullptr);
}

std::function<void()> Expiries::on_decided(const Run& run, std::span<const Record> records,
                                           std::uint64_t /*sequence*/) {
  const bool changes_expiry = std::ranges::any_of(records, [&](const Record& record) {
    const auto* state = std::get_if<StateRecord>(&record.body);
    if (const auto* raised = std::get_if<InterruptRaised>(state)) return raised->expires_at.has_value();
    if (const auto* closed = std::get_if<InterruptClosed>(state))
      return run.interrupts[closed->interrupt - 1].request.expires_at.has_value();
    return std::get_if<InterruptExpired>(state) != nullptr;
  });
  if (!changes_expiry) return {};
  const Json due = run.expiries.empty() ? Json() : expiry_value(run.expiries.begin()->first);
  if (const auto kept = runtime_.cells().set(expiry_cell(run.id), due); !kept) runtime_.fail(kept.error());
  if (run.expiries.empty()) return {};
  if (Peers* peers = runtime_.peers()) peers->tell(kNoMember, kExpiryTopic, to_json(due) + " " + run.id);
  // Only once it is on disk, since tidying reads the alarms from there.
  return [this, alarm = Alarm(run.expiries.begin()->first, run.id)] { add(alarm); };
}

void Expiries::add(Alarm alarm) {
  if (alarms_.size() > (2 * size_when_tidied_) + kExpiriesPerRead) drop_stale();
  const bool is_soonest = alarms_.empty() || alarm < alarms_.front();
  alarms_.push_back(std::move(alarm));
  std::ranges::push_heap(alarms_, std::greater());
  if (is_soonest) set_timer();
}

// Done whenever the heap has doubled, so its size follows the open interrupts and not the answered ones.
void Expiries::drop_stale() {
  if (!on_error_) {
    std::erase_if(alarms_, [this](const Alarm& alarm) { return runtime_.loaded(alarm.second) == nullptr; });
  } else if (const auto read = read_alarms(); !read) {
    runtime_.fail(read.error());  // To go on would leave interrupts without their timeouts.
  }
  std::ranges::make_heap(alarms_, std::greater());
  size_when_tidied_ = alarms_.size();
  set_timer();
}

Result<void> Expiries::read_alarms() {
  alarms_.clear();
  for (std::string from;; from = alarms_.back().second + '\0') {
    PERDURE_ASSIGN(const auto page, runtime_.store().cells_from(kExpiryPrefix, from, kExpiriesPerRead));
    for (const auto& [name, text] : page) {
      Duration::rep due = 0;
      std::from_chars(text.data(), text.data() + text.size(), due);
      alarms_.emplace_back(Timestamp(Duration(due)), name.substr(kExpiryPrefix.size()));
    }
    if (page.size() < kExpiriesPerRead) return {};
  }
}

void Expiries::set_timer() {
  if (alarms_.empty() || is_ringing_) return;
  timer_.start(alarms_.front().first - runtime_.loop().now(), [this] { ring(); });
}

void Expiries::ring() {
  if (runtime_.draining()) return;
  is_ringing_ = true;
  ++waking_;
  const Timestamp now = runtime_.loop().now();
  for (std::size_t i = 0; i < kWakesPerSync && !alarms_.empty() && alarms_.front().first <= now; ++i) {
    std::ranges::pop_heap(alarms_, std::greater());
    const Alarm alarm = std::move(alarms_.back());
    alarms_.pop_back();
    wake(alarm);
  }
  end_waking();
}

void Expiries::end_waking() {
  if (--waking_ > 0) return;
  runtime_.when_durable([this] {
    is_ringing_ = false;
    set_timer();
  });
}

void Expiries::wake(const Alarm& alarm) {
  const std::string run_id = alarm.second;
  // A foreground command that has let the run go may be about to exit.
  if (!on_error_ && runtime_.loaded(run_id) == nullptr) return;
  const Result<Json> kept = runtime_.cells().get(expiry_cell(run_id));
  if (kept && (!kept->is_int64() || kept->get_int64() > alarm.first.time_since_epoch().count())) return;
  ++waking_;
  executor_.execute({run_id, {}, WakeCommand{}}, [this, run_id](const Result<CommandOutcome>& outcome) {
    const Timestamp now = runtime_.loop().now();
    if (!outcome && outcome.error().type == errors::kConflict) {
      add({now + std::chrono::seconds(1), run_id});  // Its owner sees to it, unless that dies or lets it go.
    } else if (!outcome && on_error_ && !runtime_.draining()) {
      on_error_(outcome.error());
      add({now + kPauseAfterFault, run_id});
    }
    end_waking();
  });
}

}  // namespace perdure

#include "scheduler/services/timers.hpp"

#include <charconv>

#include "engine/commands/deadlines.hpp"

namespace perdure {
namespace {

constexpr const char* kTimerTopic = "timer";
constexpr std::size_t kExpiriesPerCommit = 1024;
constexpr std::chrono::minutes kPauseAfterFault(1);

}  // namespace

void Timers::keep_time(std::function<void(const Error&)> on_error, std::size_t queue_size) {
  on_error_ = std::move(on_error);
  scan_.emplace(runtime_, queue_size, [this](const TimerEntry& entry, const std::function<void(bool)>& done) {
    ring(entry, done);
  });
  runtime_.allow_dormancy([this](const Run& run) { return can_be_dormant(run, runtime_.loop().now()); });
  scan_->expect({});
  convert_format_1_expiries();
  // Every daemon times every run, since any of them may have it by then.
  runtime_.coordinator().on({topics::kGap}, [this](const std::string&) { scan_->expect({}); });
  runtime_.coordinator().on({kTimerTopic}, [this](const std::string& text) {
    Duration::rep due = 0;
    std::from_chars(text.data(), text.data() + text.size(), due);
    scan_->expect({Timestamp(Duration(due))});
  });
}

void Timers::forget(const std::string& run_id) { runtime_.write(drop_format_1_expiry(run_id)); }

void Timers::on_loaded(const Run& run) {
  const std::optional<Timestamp> due = indexed_time(run);
  if (!due) return;
  timed(run.id).entry = due;
  time_expiry(run);
}

std::function<void()> Timers::on_decided(const Run& run, std::span<const Record> /*records*/,
                                         std::uint64_t /*sequence*/) {
  const std::optional<Timestamp> due = indexed_time(run);
  if (!due && !timed_.contains(run.id)) return {};
  set_entry(run.id, due);
  time_expiry(run);
  return {};
}

void Timers::on_dormant(const Run& run) {
  set_entry(run.id, indexed_time(run));
  timed_.erase(run.id);
}

void Timers::on_released(const Run& run) {
  timed_.erase(run.id);
  if (scan_) scan_->on_room();
}

Timers::Timed& Timers::timed(const std::string& run_id) {
  return timed_.try_emplace(run_id, runtime_.loop()).first->second;
}

void Timers::set_entry(const std::string& run_id, std::optional<Timestamp> due) {
  Timed& known = timed(run_id);
  if (std::exchange(known.has_written, true) && known.entry == due) return;
  if (known.entry && known.entry != due) runtime_.write(drop_timer({*known.entry, run_id}));
  known.entry = due;
  if (due) add_entry({*due, run_id});
}

void Timers::add_entry(const TimerEntry& entry) {
  runtime_.write(put_timer(entry), [this, entry] {
    if (scan_) scan_->expect(entry);
  });
  runtime_.coordinator().tell(kNoMember, kTimerTopic, std::to_string(entry.due.time_since_epoch().count()));
}

// Whoever drives a run times its interrupts, with or without a daemon. A foreground command that only looks
// at the run may be about to exit.
void Timers::time_expiry(const Run& run) {
  Timed& known = timed(run.id);
  const std::optional<Timestamp> expiry = next_expiry(run);
  if (std::exchange(known.expiry, expiry) == expiry) return;
  if (!expiry) return known.until_expiry.cancel();
  known.until_expiry.start_at(*expiry, [this, run_id = run.id] {
    timed(run_id).expiry.reset();
    // After an error the entry stays, and the scan reports it.
    if (runtime_.loaded(run_id)->is_driven)
      executor_.execute({run_id, {}, WakeCommand{}}, [](const Result<CommandOutcome>&) {});
  });
}

// The command deals with overdue interrupts. To open a dormant run also drives it again, and the runtime then
// finds its retries due.
void Timers::ring(const TimerEntry& entry, const std::function<void(bool)>& done) {
  executor_.execute({entry.run_id, {}, WakeCommand{}},
                    [this, entry, done](const Result<CommandOutcome>& woken) {
                      if (!woken && (woken.error().type == errors::kConflict || runtime_.draining()))
                        return done(false);
                      if (woken) {
                        replace_rung_entry(entry, woken->live->run);
                      } else {
                        postpone(entry, woken.error());
                      }
                      done(true);
                    });
}

// What is still due must not ring again and again: a retry is up to whoever drives the run, and a quarantined
// run gets its entry back with the record that releases it.
void Timers::replace_rung_entry(const TimerEntry& entry, const Run& run) {
  const auto if_ahead = [now = runtime_.loop().now()](std::optional<Timestamp> time) {
    return time > now ? time : std::nullopt;
  };
  runtime_.write(drop_timer(entry));
  if (Timed& known = timed(run.id); known.entry == entry.due) known.entry.reset();
  const std::optional<Timestamp> next = if_ahead(indexed_time(run));
  set_entry(run.id, next || run.held ? next : next_expiry(run));
}

// A run that is gone needs no entry.
void Timers::postpone(const TimerEntry& entry, const Error& cause) {
  runtime_.write(drop_timer(entry));
  if (cause.type == errors::kNotFound || cause.type == errors::kPurged) return;
  on_error_(cause);
  add_entry({runtime_.loop().now() + kPauseAfterFault, entry.run_id});
}

void Timers::convert_format_1_expiries() {
  runtime_.side().request(
      [&store = runtime_.store()] { return read_format_1_expiries(store, kExpiriesPerCommit); },
      [this](const Result<std::vector<TimerEntry>>& page) {
        if (!page) return runtime_.fail(page.error());
        for (const TimerEntry& entry : *page) {
          runtime_.write(drop_format_1_expiry(entry.run_id));
          add_entry(entry);
        }
        if (page->size() == kExpiriesPerCommit && !runtime_.draining())
          runtime_.when_durable([this] { convert_format_1_expiries(); });
      });
}

}  // namespace perdure

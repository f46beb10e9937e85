#include "scheduler/services/timer_scan.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace perdure {
namespace {

// After a long stop every entry may be due. A page's runs are loaded together, ahead of other runs' loads.
constexpr std::size_t kTimersPerPage = 64;
// Other processes do not say when they let a run go, or when one of theirs ends.
constexpr Duration kTryTimersAgainAfter = std::chrono::seconds(1);

}  // namespace

TimerScan::TimerScan(Runtime& runtime, std::size_t queue_size, Ring ring)
    : runtime_(runtime),
      queue_size_(queue_size),
      ring_(std::move(ring)),
      until_next_(runtime.loop()),
      until_second_try_(runtime.loop()) {}

void TimerScan::expect(const TimerEntry& position) {
  if (next_ && *next_ <= position) return;
  next_ = position;
  go_on();
}

void TimerScan::on_room() {
  if (!lacks_room_) return;
  may_try_again_ = true;
  go_on();
}

void TimerScan::go_on() {
  if (is_scanning_) return;
  if (next_ && next_->due <= runtime_.loop().now()) {
    read_page(*std::exchange(next_, std::nullopt), Pass::kNew);
  } else if (put_off_ && std::exchange(may_try_again_, false)) {
    lacks_room_ = false;
    read_page(*std::exchange(put_off_, std::nullopt), Pass::kPutOff);
  } else if (next_) {
    until_next_.start_at(next_->due, [this] { go_on(); });
  }
}

// Once the store has caught up, so that neither the page nor the count of unfinished runs is stale.
void TimerScan::read_page(const TimerEntry& from, Pass pass) {
  is_scanning_ = true;
  runtime_.ownership().count_unfinished(
      std::nullopt, [this, from, pass](const Result<Ownership::Count>& unfinished) {
        if (!unfinished) return runtime_.fail(unfinished.error());
        runtime_.read_store(
            [from](const Store& store) { return read_timers(store, from, kTimersPerPage); },
            [this, pass, count = *unfinished](const Result<std::vector<TimerEntry>>& page) {
              if (!page) runtime_.fail(page.error());  // To go on would leave runs without their deadlines.
              if (!runtime_.has_failed() && !runtime_.draining()) ring_page(*page, count(), pass);
            });
      });
}

void TimerScan::ring_page(const std::vector<TimerEntry>& page, std::size_t unfinished, Pass pass) {
  std::size_t room = queue_size_ - std::min(queue_size_, unfinished);
  // The runs that fill a shared queue may all be waiting for the key of one that sleeps.
  if (runtime_.dispatcher().unfinished_runs() == runtime_.dispatcher().waiting_runs())
    room = std::max<std::size_t>(room, 1);
  bool has_more = page.size() == kTimersPerPage;
  std::vector<TimerEntry> due;
  for (const TimerEntry& entry : page) {
    if (entry.due > runtime_.loop().now()) {
      expect(entry);
      has_more = false;
      break;
    }
    const bool needs_room = !runtime_.dispatcher().has_run(entry.run_id);
    if (!needs_room || room > 0) {
      room -= needs_room ? 1 : 0;
      due.push_back(entry);
      continue;
    }
    put_off(entry);
    lacks_room_ = true;
    has_more &= pass == Pass::kNew;
  }
  const auto rest =
      has_more ? std::optional(TimerEntry{page.back().due, page.back().run_id + '\0'}) : std::nullopt;
  const auto count_down = [this, rest, pass, left = std::make_shared<std::size_t>(due.size() + 1)] {
    if (--*left > 0) return;
    if (rest) return read_page(*rest, pass);
    is_scanning_ = false;
    go_on();
  };
  for (const TimerEntry& entry : due) {
    ring_(entry, [this, entry, count_down](bool rang) {
      if (!rang) put_off(entry);
      count_down();
    });
  }
  count_down();
}

void TimerScan::put_off(const TimerEntry& entry) {
  if (!put_off_) {
    until_second_try_.start(kTryTimersAgainAfter, [this] {
      may_try_again_ = true;
      go_on();
    });
  }
  put_off_ = std::min(put_off_.value_or(entry), entry);
}

}  // namespace perdure

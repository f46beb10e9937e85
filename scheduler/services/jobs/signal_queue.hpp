#pragma once

// The stored form of signals and of those that wait for them. Each name and key has a queue of both, in the
// order of their coming. Reads wait for the store, so they belong beside the loop.

#include <optional>
#include <string>
#include <vector>

#include "engine/state/run.hpp"
#include "journal/store.hpp"

namespace perdure {

inline constexpr std::string_view kSignalPrefix = "signal/";
inline constexpr Duration kSignalsKeptFor = std::chrono::days(7);
inline constexpr Duration kSignalsKeptAtMost = std::chrono::days(365);
inline constexpr Duration kSignalIdsKeptFor = std::chrono::days(30);  // Or as long as their signals.

struct Signal {
  SignalWait address;
  Json payload;
  std::string id;
  std::string sender;
  Timestamp received_at;  // Later than that of any signal before it in its queue.
  Timestamp expires_at;
};

struct SignalWaiter {
  std::string row;
  std::string run_id;
  std::uint32_t wait = 0;
};

// "NAME/DIGEST", which keeps the key itself out of the rows' names.
std::string queue_of(const SignalWait& address);
std::string rows_of_signals(std::string_view queue);
std::string row_of(const Signal& signal);
std::string id_row_of(const Signal& signal);
Json stored_form_of(const Signal& signal);

std::string waiter_row_of(const Run& run, const EventWait& wait);
Json stored_form_of(const EventWait& wait);

// The time of the queue's last kept signal, if it has any.
Result<std::optional<Timestamp>> read_last_signal_time(const Store& store, const std::string& queue);

struct SignalMatch {
  SignalWaiter waiter;
  std::optional<Signal> kept;  // Absent for the signal that has just come.
};
// The first waiter for which there is a signal, with the first such signal. A signal is for a waiter unless
// it has expired, came after the waiter's timeout, or came before its callback's request. `fresh` is the time
// of one that is not stored yet.
Result<std::optional<SignalMatch>> read_next_match(const Store& store, const std::string& queue,
                                                   Timestamp now, std::optional<Timestamp> fresh);

struct SignalPage {
  std::vector<Signal> signals;
  std::optional<std::string> next;  // The cursor of the next page.
};
// Those that have not expired, of one name, one queue, or all.
Result<SignalPage> read_kept_signals(const Store& store, const std::string& prefix, std::string cursor,
                                     std::size_t limit, Timestamp now);

}  // namespace perdure

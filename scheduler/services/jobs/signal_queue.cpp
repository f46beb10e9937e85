#include "scheduler/services/jobs/signal_queue.hpp"

#include <fmt/core.h>

#include "engine/base/digest.hpp"

namespace perdure {
namespace {

constexpr std::size_t kWaitersPerRead = 64;

std::string sortable(Timestamp time) { return fmt::format("{:020}", time.time_since_epoch().count()); }
std::string rows_of_waiters(std::string_view queue) { return fmt::format("waiter/{}/", queue); }

std::optional<Timestamp> stored_time(const Json& row, std::string_view key) {
  const Json* micros = json_member(row, key);
  return micros != nullptr && micros->is_int64() ? std::optional(Timestamp(Duration(micros->get_int64())))
                                                 : std::nullopt;
}

Error damaged_row(std::string_view name) {
  return {errors::kStore, fmt::format("the stored value {} cannot be read", name)};
}

Result<Signal> decode_signal(const std::string& name, const std::string& text) {
  const auto row = parse_json(text, Limits::kStoredNesting);
  if (!row || !stored_time(*row, "received_at") || !stored_time(*row, "expires_at") ||
      json_member(*row, "payload") == nullptr)
    return damaged_row(name);
  const auto member = [&](std::string_view key) { return std::string(json_text(*row, key)); };
  return Signal{{member("name"), member("key")},
                row->at("payload"),
                member("id"),
                member("sender"),
                *stored_time(*row, "received_at"),
                *stored_time(*row, "expires_at")};
}

// One at a time, since each may have a large payload.
Result<std::optional<Signal>> read_first_signal(const Store& store, const std::string& queue, Timestamp since,
                                                Timestamp now) {
  for (;;) {
    PERDURE_ASSIGN(const auto rows, store.metadata_from(rows_of_signals(queue), sortable(since), 1));
    if (rows.empty()) return std::optional<Signal>();
    PERDURE_ASSIGN(Signal signal, decode_signal(rows.begin()->first, rows.begin()->second));
    if (signal.expires_at > now) return std::optional(std::move(signal));
    since = signal.received_at + Duration(1);
  }
}

}  // namespace

std::string queue_of(const SignalWait& address) {
  return fmt::format("{}/{}", address.name, to_hex(sha256({address.key})).substr(0, 32));
}

std::string rows_of_signals(std::string_view queue) { return fmt::format("{}{}/", kSignalPrefix, queue); }

std::string row_of(const Signal& signal) {
  return rows_of_signals(queue_of(signal.address)) + sortable(signal.received_at);
}

std::string id_row_of(const Signal& signal) {
  return "signal_id/" + to_hex(sha256({queue_of(signal.address), "/", signal.id}));
}

Json stored_form_of(const Signal& signal) {
  return JsonObject{{"name", signal.address.name},
                    {"key", signal.address.key},
                    {"payload", signal.payload},
                    {"id", signal.id},
                    {"sender", signal.sender},
                    {"received_at", signal.received_at.time_since_epoch().count()},
                    {"expires_at", signal.expires_at.time_since_epoch().count()}};
}

std::string waiter_row_of(const Run& run, const EventWait& wait) {
  return fmt::format("{}{}/{}/{:010}", rows_of_waiters(queue_of(*wait.began.target.as<SignalWait>())),
                     sortable(wait.began_at), run.id, wait.number);
}

Json stored_form_of(const EventWait& wait) {
  JsonObject row{{"wait", wait.number}};
  if (wait.began.since) row["since"] = wait.began.since->time_since_epoch().count();
  if (wait.began.deadline) row["until"] = wait.began.deadline->time_since_epoch().count();
  return row;
}

Result<std::optional<Timestamp>> read_last_signal_time(const Store& store, const std::string& queue) {
  PERDURE_ASSIGN(const auto rows, store.metadata_before(rows_of_signals(queue), std::nullopt, 1));
  if (rows.empty()) return std::optional<Timestamp>();
  PERDURE_ASSIGN(const Signal last, decode_signal(rows.begin()->first, rows.begin()->second));
  return std::optional(last.received_at);
}

Result<std::optional<SignalMatch>> read_next_match(const Store& store, const std::string& queue,
                                                   Timestamp now, std::optional<Timestamp> fresh) {
  PERDURE_ASSIGN(const std::optional<Signal> first, read_first_signal(store, queue, Timestamp(), now));
  const std::string prefix = rows_of_waiters(queue);
  for (std::string from; first || fresh;) {
    PERDURE_ASSIGN(const auto rows, store.metadata_from(prefix, from, kWaitersPerRead));
    for (const auto& [name, text] : rows) {
      const auto row = parse_json(text);
      const Json* wait = row ? json_member(*row, "wait") : nullptr;
      if (wait == nullptr || !wait->is_int64()) return damaged_row(name);
      const Timestamp since = stored_time(*row, "since").value_or(Timestamp());
      const Timestamp until = stored_time(*row, "until").value_or(Timestamp::max());
      PERDURE_ASSIGN(std::optional<Signal> kept, first && first->received_at < since
                                                     ? read_first_signal(store, queue, since, now)
                                                     : first);
      const std::optional<Timestamp> time = kept ? kept->received_at : fresh;
      if (!time || *time < since || *time > until) continue;
      const std::size_t id = name.find('/', prefix.size()) + 1;
      return std::optional(SignalMatch{
          {name, name.substr(id, name.rfind('/') - id), static_cast<std::uint32_t>(wait->get_int64())},
          std::move(kept)});
    }
    if (rows.size() < kWaitersPerRead) break;
    from = rows.rbegin()->first.substr(prefix.size()) + '\0';
  }
  return std::optional<SignalMatch>();
}

Result<SignalPage> read_kept_signals(const Store& store, const std::string& prefix, std::string cursor,
                                     std::size_t limit, Timestamp now) {
  constexpr std::size_t kSignalsPerRead = 16;
  SignalPage page;
  for (std::size_t bytes = 0;;) {
    PERDURE_ASSIGN(const auto rows, store.metadata_from(prefix, cursor, kSignalsPerRead));
    for (const auto& [name, text] : rows) {
      PERDURE_ASSIGN(Signal signal, decode_signal(name, text));
      if (signal.expires_at <= now) continue;
      if (page.signals.size() == limit || bytes > Limits::kPayloadBytes) {
        page.next = name.substr(prefix.size());
        return page;
      }
      bytes += text.size();
      page.signals.push_back(std::move(signal));
    }
    if (rows.size() < kSignalsPerRead) return page;
    cursor = rows.rbegin()->first.substr(prefix.size()) + '\0';
  }
}

}  // namespace perdure

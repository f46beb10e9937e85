#include <algorithm>

#include "engine/calls/render_wait.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/services/jobs/signals.hpp"
#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

// A number stands for its text, as it does in a `key` of a file.
Result<std::optional<std::string>> take_text_or_number(Inputs& inputs, std::string_view name) {
  const std::optional<Json> given = inputs.any(name);
  if (!given || given->is_null()) return std::optional<std::string>();
  if (given->is_string() || given->is_number())
    return std::optional(given->is_string() ? json_to_text(*given) : canonical_json(*given));
  return Error{errors::kUsage,
               fmt::format("\"{}\" must be text or a number, not {}", name, json_kind(*given))};
}

JsonObject signal_view(const Signal& signal) {
  return {{"name", signal.address.name},
          {"key", signal.address.key},
          {"payload", signal.payload},
          {"id", json_or_null(signal.id)},
          {"sender", json_or_null(signal.sender)},
          {"received_at", format_timestamp(signal.received_at)},
          {"expires_at", format_timestamp(signal.expires_at)}};
}

}  // namespace

Result<void> post_signal(Exchange& exchange, Signals& signals) {
  Inputs& inputs = exchange.inputs;
  const std::optional<std::string> name = inputs.text("name");
  PERDURE_ASSIGN(const auto key, take_text_or_number(inputs, "key"));
  PERDURE_ASSIGN(const auto id, take_text_or_number(inputs, "id"));
  SignalRequest request{{name.value_or(""), key.value_or("")},
                        inputs.any("payload").value_or(Json()),
                        id.value_or(""),
                        exchange.caller};
  const std::optional<std::string> keep = inputs.text("keep");
  PERDURE_TRY(inputs.finish());
  if (!name) return Error{errors::kUsage, R"(the request needs "name", the signal's name)"};
  if (id && id->empty())
    return Error{errors::kUsage,
                 R"("id" is empty, so a repeat could not be told; give one, or leave it out)"};
  if (keep) {
    const Result<Duration> length = parse_duration(*keep);
    if (!length) return Error{errors::kUsage, "keep: " + length.error().message};
    request.keep = *length;
  }
  signals.send(std::move(request), [reply = exchange.reply, name](const Result<SignalReceipt>& receipt) {
    if (!receipt) return reply.refuse(receipt.error());
    reply.send(JsonObject{{"name", *name},
                          {"state", name_of(receipt->state)},
                          {"run_id", json_or_null(receipt->run_id)},
                          {"expires_at", json_of_time(receipt->expires_at)}});
  });
  return {};
}

Result<void> list_signals(Exchange& exchange, const EventLoop& loop, RequestReads& reads) {
  Inputs& inputs = exchange.inputs;
  const std::optional<std::string> name = inputs.text("name");
  const std::optional<std::string> key = inputs.text("key");
  const std::string cursor = inputs.text("cursor").value_or("");
  const std::uint32_t limit = inputs.number("limit").value_or(Limits::kDefaultPage);
  PERDURE_TRY(inputs.finish());
  if (limit < 1 || limit > Limits::kLargestPage)
    return Error{errors::kUsage, fmt::format("limit must be from 1 to {}", Limits::kLargestPage)};
  if (key && !name) return Error{errors::kUsage, R"("key" goes with "name")"};
  std::string prefix(kSignalPrefix);
  if (name) {
    const SignalWait address{*name, key.value_or("")};
    if (const Result<void> valid = check_signal(address); !valid)
      return Error{errors::kUsage, valid.error().message};
    prefix = rows_of_signals(key ? queue_of(address) : *name);
  }
  const auto read = [&store = reads.store(), prefix, cursor, limit,
                     now = loop.now()](RunReader& /*reader*/) -> Result<std::string> {
    PERDURE_ASSIGN(const SignalPage page, read_kept_signals(store, prefix, cursor, limit, now));
    JsonArray views;
    for (const Signal& signal : page.signals) views.emplace_back(signal_view(signal));
    return to_json(
        JsonObject{{"signals", std::move(views)}, {"next_cursor", json_or_null(page.next.value_or(""))}});
  };
  reads.request(kAnyThread, read,
                [reply = exchange.reply](Result<std::string> text) { reply.send_read(std::move(text)); });
  return {};
}

}  // namespace perdure

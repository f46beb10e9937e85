#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_filter.hpp"
#include "scheduler/commands/request_reads.hpp"
#include "scheduler/views/sessions.hpp"

namespace perdure {

Result<void> list_sessions(Exchange& exchange, RequestReads& reads) {
  const std::string dag = exchange.inputs.text("dag").value_or("");
  const std::string cursor = exchange.inputs.text("cursor").value_or("");
  PERDURE_ASSIGN(const std::size_t limit, take_limit(exchange.inputs));
  PERDURE_TRY(exchange.inputs.finish());
  const auto read = [&store = reads.store(), dag, cursor,
                     limit](RunReader& /*reader*/) -> Result<std::string> {
    PERDURE_ASSIGN(JsonObject view, sessions_view(store, dag, cursor, limit));
    return to_json(std::move(view));
  };
  reads.request("sessions", read,
                [reply = exchange.reply](Result<std::string> text) { reply.send_read(std::move(text)); });
  return {};
}

Result<void> get_session(Exchange& exchange, RequestReads& reads) {
  const std::optional<std::string> dag = exchange.inputs.text("dag");
  const std::optional<std::string> key = exchange.inputs.text("key");
  PERDURE_ASSIGN(const std::size_t limit, take_limit(exchange.inputs));
  PERDURE_TRY(exchange.inputs.finish());
  if (!dag || !key) return Error{errors::kUsage, R"(the request needs "dag" and "key")"};
  const auto read = [&store = reads.store(), dag, key, limit](RunReader& reader) -> Result<std::string> {
    PERDURE_ASSIGN(JsonObject view, session_view(store, reader, *dag, *key, limit));
    return to_json(std::move(view));
  };
  reads.request("sessions", read,
                [reply = exchange.reply](Result<std::string> text) { reply.send_read(std::move(text)); });
  return {};
}

}  // namespace perdure

// The commands that send and list signals.

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/follow.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

std::string render_receipt(const Json& receipt, const Terminal& /*terminal*/) {
  const std::string name = cell(receipt, "name");
  if (json_text(receipt, "state") == "duplicate")
    return fmt::format("A signal {} with this key and id has come before, so this one counts for nothing.\n",
                       name);
  if (!field(receipt, "run_id").is_null())
    return fmt::format("Signal {} goes to run {}.\n", name, cell(receipt, "run_id"));
  return fmt::format(
      "No run took signal {}: none waits for this key, or its time is up. It is kept until {} UTC.\n", name,
      time_cell(receipt, "expires_at"));
}

std::string render_signals(const Json& signals, const Terminal& terminal) {
  constexpr std::size_t kPayloadBytesShown = 60;
  std::vector<std::vector<std::string>> rows{
      {"SIGNAL", "KEY", "ID", "FROM", "CAME (UTC)", "KEPT UNTIL", "PAYLOAD"}};
  for (const Json& signal : signals.get_array()) {
    rows.push_back({cell(signal, "name"), cell(signal, "key"), cell(signal, "id"), cell(signal, "sender"),
                    time_cell(signal, "received_at"), time_cell(signal, "expires_at"),
                    cell(signal, "payload", kPayloadBytesShown)});
  }
  return rows.size() == 1 ? "No signals are waiting to be taken.\n" : terminal.table(rows);
}

}  // namespace

Result<ExitCode> do_signal(Session& session, const Arguments& arguments) {
  JsonObject body = texts_of(arguments, {"id", "keep"});
  body["name"] = *arguments.one("NAME");
  body["key"] = arguments.one("KEY").value_or("");
  if (const auto payload = arguments.one("--payload")) {
    PERDURE_ASSIGN(body["payload"], json_or_text("--payload", *payload));
  }
  session.may_create_store();
  PERDURE_ASSIGN(Json receipt, session.post({"signals"}, body));
  const std::string run_id(json_text(receipt, "run_id"));
  if (run_id.empty() || !must_follow(session, arguments.has("--wait")))
    return show_reply(session, receipt, render_receipt);
  session.console.note(trim(render_receipt(receipt, session.console.err)));
  PERDURE_ASSIGN(const Json status, follow_run(session, run_id));
  return report_run(session, status);
}

Result<ExitCode> do_signals(Session& session, const Arguments& arguments) {
  StringPairs query;
  if (const auto name = arguments.one("NAME")) query.emplace_back("name", *name);
  if (const auto key = arguments.one("KEY")) query.emplace_back("key", *key);
  Json page;
  PERDURE_ASSIGN(const JsonArray signals, session.get_all("signals", query, SIZE_MAX, page));
  return show_reply(session, signals, render_signals);
}

}  // namespace perdure

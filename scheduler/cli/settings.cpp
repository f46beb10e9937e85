// `pool` and `token`.

#include <fmt/format.h>

#include "engine/base/text.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

std::string render_pools(const Json& pools, const Terminal& terminal) {
  std::vector<std::vector<std::string>> rows{{"POOL", "SIZE", "RUNNING", "QUEUED"}};
  for (const Json& pool : pools.is_array() ? pools.get_array() : JsonArray(1, pools)) {
    rows.push_back({cell(pool, "name"), cell(pool, "size"), cell(pool, "running"), cell(pool, "queued")});
  }
  return rows.size() == 1 ? "No pools.\n" : terminal.table(rows);
}

std::string render_tokens(const Json& tokens, const Terminal& terminal) {
  std::vector<std::vector<std::string>> rows{{"TOKEN", "ROLE", "CREATED (UTC)", "BY"}};
  for (const Json& token : tokens.get_array()) {
    std::string roles;
    for (const Json& role : items(token, "roles")) roles += (roles.empty() ? "" : ",") + json_to_text(role);
    rows.push_back({cell(token, "name"), roles.empty() ? cell(token, "role") : printable(roles),
                    time_cell(token, "created_at"), cell(token, "created_by")});
  }
  return rows.size() == 1 ? "No tokens.\n" : terminal.table(rows);
}

Result<ExitCode> show_list(Session& session, const std::string& list, const Console::Renderer& as_text) {
  PERDURE_ASSIGN(const Json reply, session.has_nothing_to_read() ? Json() : session.get({list}));
  return show_reply(session, items(reply, list), as_text);
}

}  // namespace

Result<ExitCode> do_pool(Session& session, const Arguments& arguments) {
  if (!arguments.has("NAME")) return show_list(session, "pools", render_pools);
  PERDURE_ASSIGN(const auto size, number_option(arguments, "SIZE"));
  if (!size) return Error{errors::kUsage, "pool takes a NAME and a SIZE, or neither to list the pools"};
  session.may_create_store();
  PERDURE_ASSIGN(const Json pool, session.post({"pools", *arguments.one("NAME")}, {{"size", *size}}));
  return show_reply(session, pool, render_pools);
}

Result<ExitCode> do_token(Session& session, const Arguments& arguments) {
  const std::string action = *arguments.one("ACTION");
  const std::optional<std::string> name = arguments.one("NAME");
  if (action == "list" && !name && !arguments.has("--role"))
    return show_list(session, "tokens", render_tokens);
  if (action == "revoke" && name && !arguments.has("--role")) {
    PERDURE_ASSIGN(const Json revoked, session.post({"tokens", *name, "revoke"}, {}));
    return show_reply(session, revoked, [](const Json& token, const Terminal&) {
      return fmt::format("Revoked {}.\n", cell(token, "name"));
    });
  }
  if (action != "create" || !name || !arguments.has("--role")) {
    return Error{errors::kUsage,
                 "token takes `create NAME --role viewer|trigger|approver|admin`, `list` or `revoke NAME`"};
  }
  session.may_create_store();
  const std::vector<std::string> roles =
      split(fmt::format("{}", fmt::join(arguments.all("--role"), ",")), ',');
  JsonObject body{{"name", *name}};
  if (roles.size() == 1) {
    body["role"] = roles.front();  // A daemon of an earlier release takes this too.
  } else {
    body["roles"] = JsonArray(roles.begin(), roles.end());
  }
  PERDURE_ASSIGN(const Json created, session.post({"tokens"}, body));
  session.console.note("Keep this token: only its hash is stored.");
  return show_reply(session, created,
                    [](const Json& token, const Terminal&) { return cell(token, "token") + "\n"; });
}

}  // namespace perdure

// `export` and `verify`.

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "engine/base/text.hpp"
#include "journal/export.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/export_files.hpp"
#include "scheduler/cli/render.hpp"
#include "scheduler/views/verdict.hpp"

namespace perdure {
namespace {

Result<JsonObject> verify_file(const std::string& path, const Arguments& arguments) {
  PERDURE_ASSIGN(const std::optional<Digest> trusted, trusted_head(arguments.one("--head")));
  if (arguments.has("--dag")) return Error{errors::kUsage, "verify takes a file or --dag, but not both"};
  PERDURE_ASSIGN(const ExportFile file, open_export(path));
  const Result<ExportCheck> check = check_export(file.get(), trusted);
  if (!check) return Error{check.error().type, fmt::format("{}: {}", path, check.error().message)};
  AuditVerdict verdict;
  verdict.add(check->run_id, check->head, check->found);
  return verdict.view(true);
}

Result<JsonObject> verify_stored_run(Session& session, const std::string& run_id, StringPairs query) {
  query.emplace_back("run", run_id);
  Result<Json> reply = session.get({"verify"}, std::move(query));
  std::error_code ignored;
  if (!reply && reply.error().type == errors::kNotFound && std::filesystem::exists(run_id, ignored))
    return Error{errors::kNotFound,
                 fmt::format("{}; for the file, write ./{}", reply.error().message, run_id)};
  if (!reply) return reply.error();
  JsonObject verdict = reply->is_object() ? std::move(reply->get_object()) : JsonObject();
  verdict.erase("next_cursor");
  return verdict;
}

Result<JsonObject> verify_store(Session& session, const StringPairs& filters) {
  AuditVerdict verdict;
  for (StringPairs query = filters;;) {
    PERDURE_ASSIGN(const Json page, session.get({"verify"}, query));
    verdict.runs += count_in(page, "runs");
    verdict.records += count_in(page, "records");
    verdict.purged += count_in(page, "purged");
    verdict.problems.insert(verdict.problems.end(), items(page, "problems").begin(),
                            items(page, "problems").end());
    if (field(page, "next_cursor").is_null()) return verdict.view(false);
    query = filters;
    query.emplace_back("cursor", json_text(page, "next_cursor"));
  }
}

std::string render_verdict(const Json& verdict, const Terminal& terminal) {
  const JsonArray& problems = items(verdict, "problems");
  std::string text;
  for (const Json& problem : problems) {
    text += fmt::format("{}: run {}: {}\n", terminal.paint("error", "bad"), cell(problem, "run_id"),
                        cell(problem, "message", 2000));
  }
  const std::string runs = count_of(count_in(verdict, "runs"), "run");
  if (!problems.empty()) return text + fmt::format("{} of {} did not verify.\n", problems.size(), runs);
  const std::uint64_t records = count_in(verdict, "records");
  text = fmt::format("Verified {} of {}.\n", count_of(records, "record"), runs);
  if (const std::uint64_t purged = count_in(verdict, "purged"); purged > 0)
    text += fmt::format("Purged, so without content: {}.\n", count_of(purged, "run"));
  if (const std::uint64_t vouched = count_in(verdict, "vouched"); vouched > 0 && vouched < records)
    text += fmt::format("The head that you gave vouches for records 1 to {}, and for none after.\n", vouched);
  return field(verdict, "head").is_null() ? text : text + fmt::format("Head: {}\n", cell(verdict, "head"));
}

}  // namespace

Result<ExitCode> do_export(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(ApiResponse response, session.get_raw({"runs", *arguments.one("RUN"), "export"}));
  session.let_go();
  std::string& text = response.body;
  if (session.console.json && !text.empty()) {
    std::ranges::replace(text, '\n', ',');
    text.insert(0, "[").replace(text.size() - 1, 1, "]\n");
  }
  const Terminal& out = session.console.out;
  if (out.is_interactive()) text = printable(text);
  out.write(text);
  const auto damage = std::ranges::find(response.headers, "perdure-damage", &StringPairs::value_type::first);
  if (damage == response.headers.end()) return ExitCode::kDone;
  session.console.warn("the run is exported as it is stored, and does not verify: " + damage->second);
  return ExitCode::kFailed;
}

Result<ExitCode> do_verify(Session& session, const Arguments& arguments) {
  const std::optional<std::string> subject = arguments.one("RUN");
  const StringPairs query = query_of(arguments, {"dag", "head"});
  const auto verify = [&] {
    if (!subject) return verify_store(session, query);
    return names_an_export(*subject) ? verify_file(*subject, arguments)
                                     : verify_stored_run(session, *subject, query);
  };
  PERDURE_ASSIGN(const Json verdict, verify());
  show_reply(session, verdict, render_verdict);
  return field(verdict, "ok") == true ? ExitCode::kDone : ExitCode::kFailed;
}

}  // namespace perdure

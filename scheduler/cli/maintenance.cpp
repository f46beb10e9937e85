// `purge`, `backup`, `restore` and `copy`.

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "engine/base/text.hpp"
#include "operators/wall_clock.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/render.hpp"
#include "scheduler/host/restore.hpp"
#include "scheduler/host/shared_store.hpp"
#include "scheduler/http/local_socket.hpp"
#include "scheduler/services/store_owner.hpp"

namespace perdure {
namespace {

constexpr std::size_t kNamesShown = 20;

// One a line, and how many more there are.
std::string first_of(const JsonArray& all, std::uint64_t count,
                     const std::function<std::string(const Json&)>& show) {
  std::string text;
  for (std::size_t i = 0; i < std::min(all.size(), kNamesShown); ++i) text += indented(show(all[i]), 2);
  return count > kNamesShown ? text + fmt::format("  and {} more\n", count - kNamesShown) : text;
}

std::string render_purge(const Json& report, const Terminal& terminal) {
  const std::uint64_t purged = count_in(report, "purged");
  const std::uint64_t refused = count_in(report, "refused");
  std::string text = purged == 0 ? "No run to purge.\n"
                                 : fmt::format("{} the content of {}:\n",
                                               field(report, "dry_run") == true ? "Would purge" : "Purged",
                                               count_of(purged, "run"));
  text += first_of(items(report, "purged_runs"), purged, json_to_text);
  if (refused == 0) return text;
  return text + fmt::format("{} {}:\n", terminal.paint("error", "Cannot purge"), count_of(refused, "run")) +
         first_of(items(report, "refused_runs"), refused,
                  [](const Json& run) { return std::string(json_text(field(run, "error"), "message")); });
}

std::string render_restored(const Json& restored, const Terminal& /*terminal*/) {
  std::string text = fmt::format(
      "Restored {} to {}, as of {} UTC.\nWhat happened after that is not in the journal, and may be done "
      "again.\n",
      count_of(count_in(restored, "runs"), "run"),
      cell(restored, json_member(restored, "store") != nullptr ? "store" : "data"),
      time_cell(restored, "backed_up_at"));
  if (const std::uint64_t held = count_in(restored, "held_runs"); held > 0) {
    text += fmt::format(
        "\nHeld: {}, which `perdure runs` marks. Find out what each did since; then `perdure resume RUN` "
        "carries it\non, or `perdure cancel RUN` ends it.\n",
        count_of(held, "run"));
  }
  if (const JsonArray& dags = items(restored, "paused_dags"); !dags.empty()) {
    text +=
        "\nPaused, until `perdure unpause DAG`. The ticks up to now run only through `perdure backfill`:\n" +
        first_of(dags, dags.size(), json_to_text);
  }
  if (const JsonArray& tokens = items(restored, "revoked_tokens"); !tokens.empty()) {
    text += "\nRevoked; `perdure token create` makes new ones for those who should still have them:\n" +
            first_of(tokens, tokens.size(), json_to_text);
  }
  return text + "\nContent that was purged since is back.\n";
}

Result<Restored> restore_as_asked(const HostOptions& options, const Arguments& arguments) {
  const RestoreRequest request{name_of_user(::geteuid()), wall_clock_now(), arguments.has("--keep-tokens")};
  const std::optional<std::string> backup = arguments.one("DIR");
  const std::optional<std::string> as_of = arguments.one("--as-of");
  if (backup.has_value() == as_of.has_value() || (as_of && options.store_url.empty()))
    return Error{errors::kUsage,
                 "restore needs the folder of a backup, or with --store either that or --as-of TIME"};
  if (options.store_url.empty()) return restore_backup(*backup, options.data_directory, request);
  if (backup) return restore_to_postgres(*backup, options.store_url, request);
  if (descends_from_task()) return refusal_of_descendant("run `restore --as-of` yourself");
  PERDURE_ASSIGN(const Timestamp time, parse_timestamp(*as_of));
  return hold_postgres_store(options.store_url, time, request);
}

}  // namespace

Result<ExitCode> do_purge(Session& session, const Arguments& arguments) {
  JsonObject body = texts_of(arguments, {"dag", "session"});
  if (const auto run_id = arguments.one("RUN")) body["run_id"] = *run_id;
  if (const auto bound = arguments.one("--older-than")) body["older_than"] = *bound;
  for (const auto& [name, list] : query_of(arguments, {"state"})) {
    const std::vector<std::string> states = split(list, ',');
    if (states.empty()) return Error{errors::kUsage, "--state needs one state or more"};
    body[name] = JsonArray(states.begin(), states.end());
  }
  JsonObject forecast = body;
  forecast["dry_run"] = true;
  if (!arguments.has("--dry-run") && !arguments.has("--yes")) {
    PERDURE_ASSIGN(const bool agreed,
                   session.confirm("That cannot be undone. Purge?", [&]() -> Result<std::string> {
                     PERDURE_ASSIGN(const Json report, session.post({"purge"}, forecast));
                     return count_in(report, "purged") == 0 ? "" : render_purge(report, session.console.err);
                   }));
    if (!agreed) return Error{errors::kConflict, "nothing was purged"};
  }
  PERDURE_ASSIGN(const Json report, session.post({"purge"}, arguments.has("--dry-run") ? forecast : body));
  for (const Json& warning : items(report, "warnings")) session.console.warn(json_to_text(warning));
  show_reply(session, report, render_purge);
  return count_in(report, "refused") == 0 ? ExitCode::kDone : ExitCode::kFailed;
}

Result<ExitCode> do_backup(Session& session, const Arguments& arguments) {
  std::string directory = *arguments.one("DIR");
  if (directory.empty()) return Error{errors::kUsage, "backup needs the name of a folder"};
  if (find_invalid_utf8(directory) != std::string::npos)
    return Error{errors::kUsage, "the folder's name is not UTF-8; choose another"};
  std::error_code ignored;
  if (!session.is_remote()) directory = std::filesystem::absolute(directory, ignored).string();
  PERDURE_ASSIGN(const Json backup, session.post({"backup"}, {{"directory", directory}}));
  return show_reply(session, backup, [](const Json& made, const Terminal&) {
    return fmt::format("Backed up {} to {}.\n", count_of(count_in(made, "bytes"), "byte"),
                       cell(made, "directory", 4096));
  });
}

Result<ExitCode> do_copy(Session& session, const Arguments& /*arguments*/) {
  const HostOptions options = session.folder_and_store();
  if (session.is_remote() || options.store_url.empty())
    return Error{errors::kUsage,
                 "copy needs --store postgresql://... to copy to, and goes through no server"};
  if (descends_from_task()) return refusal_of_descendant("run `copy` yourself");
  PERDURE_ASSIGN(const std::string place, describe_postgres_url(options.store_url));
  PERDURE_ASSIGN(const Copied copied, copy_to_postgres(options.data_directory, options.store_url));
  return show_reply(session, JsonObject{{"store", place}, {"runs", copied.runs}, {"records", copied.records}},
                    [](const Json& made, const Terminal&) {
                      return fmt::format(
                          "Copied {} with {} to {}, and checked every chain.\nStart the daemons with --store "
                          "or PERDURE_STORE. "
                          "The data folder's store can now only be read.\n",
                          count_of(count_in(made, "runs"), "run"),
                          count_of(count_in(made, "records"), "record"), cell(made, "store"));
                    });
}

Result<ExitCode> do_restore(Session& session, const Arguments& arguments) {
  if (session.is_remote()) {
    return Error{errors::kUsage,
                 "restore writes a data folder on this machine, and goes through no server; name the folder "
                 "with --data"};
  }
  const HostOptions& options = session.host_options();
  PERDURE_ASSIGN(const std::string data, options.store_url.empty()
                                             ? options.data_directory
                                             : describe_postgres_url(options.store_url));
  PERDURE_ASSIGN(const Restored restored, restore_as_asked(options, arguments));
  return show_reply(
      session,
      JsonObject{
          {options.store_url.empty() ? "data" : "store", data},
          {"backed_up_at", format_timestamp(restored.backed_up_at)},
          {"runs", restored.runs},
          {"held_runs", restored.held_runs},
          {"paused_dags", JsonArray(restored.paused_dags.begin(), restored.paused_dags.end())},
          {"revoked_tokens", JsonArray(restored.revoked_tokens.begin(), restored.revoked_tokens.end())}},
      render_restored);
}

}  // namespace perdure

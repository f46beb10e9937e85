#include "scheduler/commands/start.hpp"

#include <fmt/core.h>
#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/calls/render_wait.hpp"
#include "engine/dag/params.hpp"
#include "engine/state/task_scope.hpp"
#include "operators/secrets/settings.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

std::string version_of(const Dag& dag) { return to_hex(sha256({dag.source.document})); }

std::optional<ForkOrigin> fork_of(const StartCommand& start) {
  if (start.parent) return start.parent->fork;
  return start.fork ? std::optional(start.fork->origin) : std::nullopt;
}

std::optional<std::string> fork_digest(const std::optional<ForkOrigin>& fork) {
  if (!fork) return std::nullopt;
  const JsonArray parts{JsonArray(fork->sources.begin(), fork->sources.end()), fork->from_step, fork->task,
                        fork->pretend, JsonArray(fork->live.begin(), fork->live.end())};
  return to_hex(sha256({canonical_json(parts)}));
}

bool has_form_of_tick(const std::string& id) {
  return id.find('@') != std::string::npos && parse_timestamp(id.substr(id.rfind('@') + 1));
}

bool is_named_by_caller(const StartCommand& start) { return !start.tick && !start.makes_id; }

// Empty if the DAG has none. If a run above this one holds it, this one takes turns only with its siblings.
Result<std::string> concurrency_key_of(const std::string& run_id, const RunCreated& origin,
                                       const DefinitionAdopted& definition) {
  if (!definition.dag->concurrency || origin.fork) return std::string();
  const JsonObject known{
      {"params", definition.params}, {"env", definition.env}, {"run", facts_of(run_id, origin)}};
  const Result<std::string> key = render_key(definition.dag->concurrency->key, NamesScope(known));
  if (!key)
    return Error{errors::kUsage,
                 fmt::format("the `concurrency` of DAG {}: {}", origin.dag, key.error().message)};
  const auto holds_it = [&](const Ancestor& above) {
    return above.dag == origin.dag && above.concurrency_key == *key;
  };
  return origin.parent && std::ranges::any_of(origin.parent->ancestors, holds_it)
             ? fmt::format("{}, within run {}", *key, origin.parent->run_id)
             : *key;
}

}  // namespace

Driver driver_of(const StartCommand& start) {
  return start.dag->source.path.empty() ? Driver::kLibrary : Driver::kDag;
}

Result<void> check_start(const std::string& run_id, const StartCommand& start) {
  if (const std::string fault = is_named_by_caller(start) ? check_id(run_id) : ""; !fault.empty()) {
    return Error{errors::kUsage,
                 fmt::format("the run id \"{}\" cannot be used: {}", abbreviate(run_id, 60), fault)};
  }
  if (!start.date) return {};
  PERDURE_TRY(parse_date(*start.date));
  PERDURE_TRY(start.dag->calendar.zone.start_of(*start.date));
  return {};
}

Result<Runtime::RunHandle> create_started_run(Runtime& runtime, const SettingSource& settings,
                                              const RunCommand& command, std::size_t unfinished) {
  const auto& start = std::get<StartCommand>(command.action);
  const Dag& dag = *start.dag;
  if (start.is_from_folder) PERDURE_TRY(settings.check_are_known(dag));
  if (is_named_by_caller(start) && has_form_of_tick(command.run_id)) {
    return Error{errors::kUsage,
                 fmt::format("the run id {} has the form kept for ticks, DAG@TIME; choose another, "
                             "or use `perdure backfill`",
                             command.run_id)};
  }
  const TimeZone& zone = dag.calendar.zone;
  PERDURE_ASSIGN(const Timestamp scheduled_at,
                 start.date ? zone.start_of(*start.date) : start.tick.value_or(runtime.loop().now()));
  PERDURE_ASSIGN(JsonObject params, resolve_params(dag, start.params));
  PERDURE_ASSIGN(JsonObject env, start.fork ? settings.read_or_keep(dag, start.fork->env)
                                            : read_settings(dag.secret_names, *settings.variables));
  PERDURE_TRY(check_room(unfinished, start.room, 1));
  RunCreated origin{.dag = dag.id,
                    .driver = driver_of(start),
                    .nonce = random_hex(8),
                    .date = start.date.value_or(zone.date_of(scheduled_at)),
                    .scheduled_at = scheduled_at,
                    .given_params = start.params,
                    .backfill_runs = start.backfill_runs,
                    .fork = fork_of(start)};
  if (start.fork) {
    origin.date = start.fork->date;
    origin.scheduled_at = start.fork->scheduled_at;
  }
  if (const ChildRequest* request = start.parent.get()) {
    PERDURE_TRY(check_ancestors(request->link, dag.id, params));
    origin.parent = request->link;
    origin.nonce = request->nonce;
    origin.date = request->date;
    origin.scheduled_at = request->scheduled_at;
  }
  DefinitionAdopted definition{start.dag, std::move(params), std::move(env)};
  PERDURE_ASSIGN(origin.concurrency_key, concurrency_key_of(command.run_id, origin, definition));
  return runtime.create(command.run_id, std::move(origin), std::move(definition), command.actor);
}

Error run_is_in_use(std::string_view run_id) {
  return {
      errors::kConflict,
      fmt::format("run {} is being run by another call in this process; wait for that to return", run_id)};
}

RejoinCommand rejoin_of(const StartCommand& start) {
  return {start.dag->id, version_of(*start.dag), start.params, start.date, fork_digest(fork_of(start))};
}

Result<void> check_same_run(const Run& run, const RejoinCommand& rejoin) {
  const auto differs = [&](std::string_view what, std::string_view expected, std::string_view received) {
    constexpr std::size_t kShownBytes = 1000;
    return Error{
        errors::kConflict,
        fmt::format("run {} already exists with {}: expected {}, received {}. Use another run id", run.id,
                    what, abbreviate(expected, kShownBytes), abbreviate(received, kShownBytes))};
  };
  if (run.origin.driver != Driver::kDag)
    return differs("another driver", name_of(run.origin.driver), name_of(Driver::kDag));
  // A fork's success must never pass for a real run's, nor a request for a fork set a real run going.
  if (rejoin.fork != fork_digest(run.origin.fork)) {
    const char* const kind = rejoin.fork ? "a fork with another source or other options" : "a fork";
    return Error{errors::kConflict, fmt::format("run {} already exists, and is {}. Use another run id",
                                                run.id, run.origin.fork ? kind : "not a fork")};
  }
  if (run.origin.dag != rejoin.dag) return differs("another DAG", run.origin.dag, rejoin.dag);
  if (rejoin.date && *rejoin.date != run.origin.date)
    return differs("another date", run.origin.date, *rejoin.date);
  // The run's own defaults count, so that editing the file does not turn the same request into another.
  const Definition& own = run.definitions.back();
  const auto params = resolve_params(*own.dag, rejoin.params);
  const Json received = params ? *params : rejoin.params;
  if (canonical_json(received) == canonical_json(own.params)) return {};
  return differs("other params", to_json(own.params), to_json(received));
}

bool has_other_version(const Run& run, const RejoinCommand& rejoin) {
  return rejoin.version != version_of(*run.definitions.back().dag);
}

std::string changed_file_warning(const Run& run) {
  return fmt::format(
      "{} has changed, but the run keeps the definition it was given; `perdure clear {}` takes the new one",
      run.definitions.back().dag->source.path, run.id);
}

}  // namespace perdure

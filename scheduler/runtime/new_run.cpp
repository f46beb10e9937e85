#include "scheduler/runtime/new_run.hpp"

#include <fmt/core.h>
#include <openssl/rand.h>

#include "engine/base/masked_text.hpp"
#include "engine/base/text.hpp"
#include "engine/dag/params.hpp"
#include "operators/secrets/settings.hpp"

namespace perdure {
namespace {

void mask_strings(const Operators& operators, const Dag& dag, Json& value) {
  if (value.is_string()) {
    value = operators.mask(dag, std::string(value.get_string()));
  } else if (JsonArray* items = value.if_array()) {
    for (Json& item : *items) mask_strings(operators, dag, item);
  } else if (JsonObject* members = value.if_object()) {
    for (auto& member : *members) mask_strings(operators, dag, member.value());
  }
}

Result<void> mask_params(const Operators& operators, const Dag& dag, JsonObject& params) {
  for (auto& param : params) {
    mask_strings(operators, dag, param.value());
    const std::string text = to_json(param.value());
    // Not in the markers, one of whose words may be a secret's value too.
    if (const auto variable = masked_variable_in(operators.mask(dag, with_bare_markers(text)))) {
      return Error{errors::kUsage,
                   fmt::format("param {} holds the value of a secret as a number or a key, and params "
                               "are stored; use {{{{ secrets.{} }}}} in the file instead",
                               std::string_view(param.key()), *variable)};
    }
  }
  return {};
}

// In a shared store it is too random for two processes to hit on, since asking would cost a sync.
std::string unused_run_id(const Runtime& runtime, std::string_view dag) {
  for (;;) {
    std::string id = make_run_id(dag, runtime.loop().now());
    if (runtime.peers() != nullptr) return id + random_hex(4);
    if (const auto state = state_of_run(runtime, id); !state || !*state) return id;
  }
}

}  // namespace

Result<void> check_same_run(const Run& run, const RunRequest& request) {
  const auto differs = [&](std::string_view what, std::string_view expected, std::string_view received) {
    constexpr std::size_t kShownBytes = 1000;
    return Error{
        errors::kConflict,
        fmt::format("run {} already exists with {}: expected {}, received {}. Use another run id", run.id,
                    what, abbreviate(expected, kShownBytes), abbreviate(received, kShownBytes))};
  };
  if (run.origin.driver != Driver::kDag)
    return differs("another driver", name_of(run.origin.driver), name_of(Driver::kDag));
  if (run.origin.dag != request.dag->id) return differs("another DAG", run.origin.dag, request.dag->id);
  if (request.date && *request.date != run.origin.date)
    return differs("another date", run.origin.date, *request.date);
  // The run's own defaults count, so that editing the file does not turn the same request into another.
  const Definition& own = run.definitions.back();
  const auto params = resolve_params(*own.dag, request.params);
  const Json received = params ? *params : request.params;
  if (canonical_json(received) == canonical_json(own.params)) return {};
  return differs("other params", to_json(own.params), to_json(received));
}

Result<void> check_driver(const Runtime& runtime, Driver driver) {
  if (driver != Driver::kDag || runtime.runs_dags()) return {};
  return Error{errors::kConflict,
               "a program that embeds the library holds this data folder, and it runs no DAGs; wait until it "
               "has let the folder go, or give DAGs a folder of their own with --data"};
}

Result<void> check_room(const Runtime& runtime, std::size_t room, std::size_t more) {
  if (more == 0 || room == SIZE_MAX) return {};
  PERDURE_ASSIGN(const std::size_t unfinished, runtime.unfinished_runs(std::nullopt));
  if (unfinished + more <= room) return {};
  return Error{
      errors::kQueueFull,
      fmt::format("the queue holds {} unfinished runs at most and has {}, so {} more cannot be taken; try "
                  "again later, or raise --queue-size of `perdure serve`",
                  room, unfinished, more)};
}

std::string tick_run_id(std::string_view dag, Timestamp tick) {
  const std::string time = format_timestamp(tick);
  return fmt::format("{}@{}Z", dag, time.substr(0, time.find('.')));
}

Result<std::optional<RunState>> state_of_run(const Runtime& runtime, std::string_view id) {
  if (const LiveRun* live = runtime.loaded(id)) return live->run.state();
  PERDURE_ASSIGN(const auto stored, runtime.store().find(id));
  return stored ? std::optional(stored->summary.state) : std::nullopt;
}

Result<StartedRun> start_run(Runtime& runtime, RunRequest request) {
  const Driver driver = request.dag->source.path.empty() ? Driver::kLibrary : Driver::kDag;
  PERDURE_TRY(check_driver(runtime, driver));
  const Timestamp now = runtime.loop().now();
  const bool is_named = request.tick || request.id;
  std::string id = request.tick ? tick_run_id(request.dag->id, *request.tick)
                   : request.id ? *request.id
                                : unused_run_id(runtime, request.dag->id);
  if (const std::string fault = request.id ? check_id(id) : ""; !fault.empty()) {
    return Error{errors::kUsage,
                 fmt::format("the run id \"{}\" cannot be used: {}", abbreviate(id, 60), fault)};
  }
  const TimeZone& zone = request.dag->calendar.zone;
  if (request.date) PERDURE_TRY(parse_date(*request.date));
  PERDURE_ASSIGN(const Timestamp scheduled_at,
                 request.date ? zone.start_of(*request.date) : request.tick.value_or(now));
  PERDURE_TRY(mask_params(runtime.operators(), *request.dag, request.params));

  HoldPtr reservation;
  if (is_named) {
    PERDURE_ASSIGN(reservation, runtime.reserve(id));
    const auto known = runtime.open(id);
    if (known) {
      PERDURE_TRY(check_same_run((*known)->run, request));
      runtime.drive(**known);
      return StartedRun{*known, false};
    }
    if (known.error().type != errors::kNotFound) return known.error();
  }
  if (request.id && id.find('@') != std::string::npos && parse_timestamp(id.substr(id.rfind('@') + 1))) {
    return Error{errors::kUsage,
                 fmt::format("the run id {} has the form kept for ticks, DAG@TIME; choose another, "
                             "or use `perdure backfill`",
                             id)};
  }
  PERDURE_ASSIGN(JsonObject params, resolve_params(*request.dag, request.params));
  PERDURE_ASSIGN(JsonObject env, read_settings(request.dag->secret_names, *runtime.environment().snapshot()));
  PERDURE_TRY(check_room(runtime, request.room, 1));
  RunCreated origin{.dag = request.dag->id,
                    .driver = driver,
                    .nonce = random_hex(8),
                    .date = request.date.value_or(zone.date_of(scheduled_at)),
                    .scheduled_at = scheduled_at,
                    .given_params = std::move(request.params),
                    .backfill_runs = request.backfill_runs};
  return StartedRun{runtime.create(std::move(id), std::move(origin),
                                   {request.dag, std::move(params), std::move(env)}, request.actor),
                    true};
}

std::string make_run_id(std::string_view dag, Timestamp now) {
  std::string time = format_timestamp(now).substr(0, std::string_view("2026-03-01T06:00:00").size());
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  time[time.find('T')] = '-';
  return fmt::format("{}-{}-{}", dag.substr(0, Limits::kNameBytes / 2), time, random_hex(4));
}

std::string random_hex(std::size_t bytes) {
  std::vector<std::uint8_t> random(bytes);
  PERDURE_CHECK(RAND_bytes(random.data(), static_cast<int>(random.size())) == 1);
  return to_hex(random);
}

}  // namespace perdure

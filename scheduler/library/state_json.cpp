#include "scheduler/library/state_json.hpp"

#include <fmt/core.h>

#include "engine/commands/lifecycle.hpp"
#include "journal/memory/memory_store.hpp"
#include "journal/record_codec.hpp"
#include "scheduler/library/embedded_host.hpp"
#include "scheduler/library/run_result.hpp"

namespace perdure {
namespace {

constexpr std::string_view kStateFormatKey = "perdure_state";

// Keys may come back in another order and with other spacing, as from a database's JSON column.
std::string digest_of_state(const Json& state) { return to_hex(sha256({canonical_json(state)})); }

template <class Number>
Number number_in(const Json& object, std::string_view key) {
  const Json* member = json_member(object, key);
  boost::json::error_code ignored;
  return member != nullptr ? member->to_number<Number>(ignored) : 0;
}

Error damaged_state(std::string_view fault) {
  return {errors::kUsage,
          fmt::format("the state cannot be read: {}; pass the text of State::to_json() as it was", fault)};
}

}  // namespace

std::string encode_state(const RunHistory& history) {
  JsonArray records;
  for (const auto& [envelope, content] : history.records) {
    // The content stays text, since the order of its keys matters.
    records.emplace_back(JsonObject{{"time", envelope.time.time_since_epoch().count()},
                                    {"actor", envelope.actor},
                                    {"channel", static_cast<unsigned>(envelope.channel)},
                                    {"task", envelope.task},
                                    {"content", content->bytes}});
  }
  Json state = JsonObject{{kStateFormatKey, kFormatVersion}, {"run_id", history.run->id}};
  state.get_object()["records"] = std::move(records);
  const std::string digest = digest_of_state(state);
  state.get_object()["digest"] = digest;
  return to_json(state);
}

Result<RunHistory> decode_state(std::string_view json) {
  auto state = parse_json(json);
  if (!state) return damaged_state("it is not JSON: " + state.error().message);
  const auto format = number_in<std::uint64_t>(*state, kStateFormatKey);
  const Json* listed = json_member(*state, "records");
  if (format > kFormatVersion) {
    return Error{errors::kUsage,
                 fmt::format("the state has format {}, but this Perdure reads formats up to {}; "
                             "upgrade Perdure",
                             format, kFormatVersion)};
  }
  if (format == 0 || listed == nullptr || !listed->is_array())
    return damaged_state("it is not a run's state");
  const std::string digest(json_text(*state, "digest"));
  state->get_object().erase("digest");
  if (digest != digest_of_state(*state)) return damaged_state("it does not match its digest");
  std::vector<StoredRecord> records;
  for (const Json& record : json_member(*state, "records")->get_array()) {
    records.push_back({{.sequence = records.size() + 1,
                        .time = Timestamp(Duration(number_in<Duration::rep>(record, "time"))),
                        .actor = std::string(json_text(record, "actor")),
                        .channel = static_cast<Channel>(number_in<std::uint8_t>(record, "channel")),
                        .task = number_in<TaskNumber>(record, "task")},
                       Content{.bytes = std::string(json_text(record, "content"))}});
  }
  return history_of(std::string(json_text(*state, "run_id")), std::move(records));
}

Result<std::string> state_after(std::string_view json, const v1::Decision& decision) {
  PERDURE_ASSIGN(RunHistory history, decode_state(json));
  Run& run = *history.run;
  if (run.ending)
    return Error{errors::kConflict, fmt::format("run {} has ended, so there is nothing to decide", run.id)};
  PERDURE_ASSIGN(InterruptAnswer answer, answer_for(run, decision));
  PERDURE_ASSIGN(Task* const task, task_to_answer(run, answer.closing.interrupt));
  Decision decided(run, history.records.back().envelope.time, kProgramActor);
  PERDURE_TRY(answer_interrupt(decided, *task, std::move(answer)));
  settle(decided);
  for (const Record& record : decided.records) {
    history.records.push_back(
        {{.time = record.time, .actor = record.actor, .channel = record.channel(), .task = record.task},
         Content{.bytes = encode_content(record.body)}});
  }
  return encode_state(history);
}

Result<std::unique_ptr<Store>> store_holding(const RunHistory& history) {
  Append append{
      .run_id = history.run->id, .head = empty_chain(history.run->id), .summary = summary_of(*history.run)};
  ++append.head.epoch;
  for (const auto& [envelope, content] : history.records) {
    append.records.push_back(
        seal(append.head, envelope.time, envelope.actor, envelope.channel, envelope.task, content->bytes));
  }
  std::unique_ptr<Store> store = make_memory_store();
  const Write write = std::move(append);
  PERDURE_ASSIGN(const std::vector<WriteOutcome> outcomes, store->commit({&write, 1}));
  if (outcomes.front() != WriteOutcome::kApplied) return damaged_state("its records do not form a run");
  return store;
}

}  // namespace perdure

#include "scheduler/runtime/key_holders.hpp"

#include <fmt/core.h>

#include <set>

#include "engine/base/digest.hpp"

namespace perdure {
namespace {

std::string arguments_under_key(const CallIdentity& call, std::string_view arguments_digest) {
  return to_hex(sha256({arguments_digest, call.key}));
}

std::optional<std::uint32_t> number_in_holder(const Json& object, std::string_view key) {
  boost::json::error_code fault;
  const Json* value = json_member(object, key);
  const std::uint32_t number = value != nullptr ? value->to_number<std::uint32_t>(fault) : 0;
  return number > 0 ? std::optional(number) : std::nullopt;
}

std::optional<KeyHolder> decode_holder(const Json& stored) {
  const auto task = number_in_holder(stored, "task");
  if (!task) return std::nullopt;
  KeyHolder holder{
      {std::string(json_text(stored, "run_id")), *task, std::string(json_text(stored, "task_id"))}};
  if (const Json* reuses = json_member(stored, "reused"); reuses != nullptr && reuses->is_array()) {
    for (const Json& reuse : reuses->get_array())
      holder.reused_by.emplace(number_in_holder(reuse, "step").value_or(kNoStep), json_text(reuse, "run_id"));
  }
  const Json* purged = json_member(stored, "purged");
  if (purged == nullptr) return holder;
  if (!purged->is_array()) return std::nullopt;
  for (const Json& call : purged->get_array()) {
    const auto step = number_in_holder(call, "step");
    const auto state = from_name<EffectState>(json_text(call, "state"));
    if (!step || !state) return std::nullopt;
    holder.purged.push_back({*step, *state, std::string(json_text(call, "arguments"))});
  }
  return holder;
}

}  // namespace

std::string holders_prefix(std::string_view dag) { return fmt::format("key/{}/", dag); }

// The key is users' data, so the name holds only its digest.
std::string holders_key(std::string_view dag, const CallIdentity& call) {
  return fmt::format("{}{}/{}", holders_prefix(dag), call.tool.text(), to_hex(sha256({call.key})));
}

std::string keyed_tools_key(std::string_view dag) { return fmt::format("keyed_tools/{}", dag); }

Json keyed_tool_entry(const CallIdentity& call) {
  return JsonObject{{"server", call.tool.server()}, {"name", call.tool.name()}, {"endpoint", call.endpoint}};
}

std::vector<CallIdentity> decode_keyed_tools(const Json& tools) {
  std::vector<CallIdentity> known;
  if (!tools.is_array()) return known;
  for (const Json& listed : tools.get_array()) {
    known.push_back({.tool = ToolId(json_text(listed, "server"), json_text(listed, "name")),
                     .endpoint = std::string(json_text(listed, "endpoint"))});
  }
  return known;
}

Json encode_holders(const std::vector<KeyHolder>& holders) {
  JsonArray all;
  for (const auto& [task, purged, reused_by] : holders) {
    JsonObject holder{{"run_id", task.run_id}, {"task", task.task}, {"task_id", task.task_id}};
    JsonArray calls;
    for (const PurgedCall& call : purged)
      calls.emplace_back(
          JsonObject{{"step", call.step}, {"state", name_of(call.state)}, {"arguments", call.arguments}});
    if (!calls.empty()) holder["purged"] = std::move(calls);
    JsonArray reuses;
    for (const auto& [step, run_id] : reused_by)
      reuses.emplace_back(JsonObject{{"step", step}, {"run_id", run_id}});
    if (!reuses.empty()) holder["reused"] = std::move(reuses);
    all.emplace_back(std::move(holder));
  }
  return all.empty() ? Json() : Json(std::move(all));
}

Result<std::vector<KeyHolder>> decode_holders(std::string_view meta, const Json& stored) {
  std::vector<KeyHolder> holders;
  if (stored.is_null()) return holders;
  const auto damaged = [&] {
    return Error{errors::kStore, fmt::format("the stored value {} is not a list of tasks", meta)};
  };
  if (!stored.is_array()) return damaged();
  for (const Json& each : stored.get_array()) {
    std::optional<KeyHolder> holder = decode_holder(each);
    if (!holder) return damaged();
    holders.push_back(*std::move(holder));
  }
  return holders;
}

std::vector<KeptKey> keys_to_keep(const Run& run, const Task& task, const StepLog& steps) {
  // An instance's id holds its item's key, which is content too.
  const CallOrigin origin{run.id, task.number, task.parent != nullptr ? task.parent->id : task.id};
  std::vector<KeptKey> kept;
  std::set<std::string> seen;
  for (const Step& step : steps.steps()) {
    if (step.began.kind() != StepKind::kTool || step.began.key().empty()) continue;
    const CallIdentity identity = identity_of(step.began);
    KeptKey key{holders_key(run.origin.dag, identity), {origin}};
    if (!seen.insert(key.meta).second) continue;
    for (const KeyedCall& call : keyed_calls_in(steps, origin, identity, false))
      key.holder.purged.push_back(
          {call.origin.step, call.state, arguments_under_key(identity, call.arguments_digest)});
    kept.push_back(std::move(key));
  }
  return kept;
}

std::vector<KeyedCall> purged_calls_of(const KeyHolder& holder, const CallIdentity& call) {
  const std::string& asked = call.arguments;
  const std::string equal = arguments_under_key(call, asked);
  const auto result = std::make_shared<const ToolResult>(ToolResult{to_json(
      JsonObject{{"already_done", true},
                 {"note", fmt::format("this call succeeded in run {}, and its result is no longer kept",
                                      holder.task.run_id)}})});
  std::vector<KeyedCall> calls;
  for (const PurgedCall& earlier : holder.purged) {
    calls.push_back({.origin = holder.task,
                     .state = earlier.state,
                     .arguments_digest = earlier.arguments == equal ? asked : "",
                     .result = earlier.state == EffectState::kDone ? result : nullptr});
    calls.back().origin.step = earlier.step;
  }
  return calls;
}

}  // namespace perdure

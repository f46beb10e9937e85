#pragma once

// The metadata key that is kept for each key of each tool. It lists the tasks whose ledgers have a call with
// that key, the latest last.

#include <map>
#include <vector>

#include "engine/replay/keys.hpp"

namespace perdure {

// All that a purge leaves of a call.
struct PurgedCall {
  StepNumber step = kNoStep;
  EffectState state = EffectState::kDone;
  std::string arguments;  // A digest that cannot be tested against a guess without the key.
};

struct KeyHolder {
  CallOrigin task;
  std::vector<PurgedCall> purged;  // If there are any, they stand in for its ledger.
  std::map<StepNumber, std::string>
      reused_by;  // For each of its calls, the first other run that took the result.
};

// A task of a run that is about to be purged, as it is to stand in one metadata key afterwards.
struct KeptKey {
  std::string meta;
  KeyHolder holder;
};

// What the names of all of a DAG's metadata keys start with.
std::string holders_prefix(std::string_view dag);
std::string holders_key(std::string_view dag, const CallIdentity& call);
Json encode_holders(const std::vector<KeyHolder>& holders);
Result<std::vector<KeyHolder>> decode_holders(std::string_view meta, const Json& stored);

// A key's metadata key goes by the tool's name, so a renamed tool would find none of its calls. One more
// metadata key for each DAG therefore lists the tools that have made keyed calls, each with the digest of its
// command or URL.
std::string keyed_tools_key(std::string_view dag);
Json keyed_tool_entry(const CallIdentity& call);
// Of each, only `tool` and `endpoint` are set.
std::vector<CallIdentity> decode_keyed_tools(const Json& tools);

// One for each key in the task's journal.
std::vector<KeptKey> keys_to_keep(const Run& run, const Task& task, const StepLog& steps);
// A purged holder's calls, as they bear on a new one with their key.
std::vector<KeyedCall> purged_calls_of(const KeyHolder& holder, const CallIdentity& call);

}  // namespace perdure

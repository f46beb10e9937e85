#include "operators/process/worker_variables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/digest.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {
namespace {

// An engine that runs inside another's task or tool must not hand these to its own children.
constexpr auto kOfOneCall =
    names("PERDURE_IDEMPOTENCY_KEY", "PERDURE_STEP_URL", "PERDURE_STEP_TOKEN", "PERDURE_STEP_WITHIN");

std::string hash_seed_of(const ToolCall& call) {
  const Digest digest = sha256({call.run_id, call.task_id});
  std::uint32_t seed = 0;
  for (std::size_t i = 0; i < sizeof seed; ++i) seed = seed << 8U | digest[i];
  return std::to_string(seed);
}

// A proxy would be sent the token, and could not reach the engine.
void bypass_proxies(const Environment::Variables& inherited, Environment::Variables& own) {
  const auto value_of = [&](std::string_view name) {
    return variable_of(own.contains(name) ? own : inherited, name);
  };
  constexpr auto kProxies = names("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY");
  if (std::ranges::all_of(kProxies, [&](std::string_view name) { return value_of(name).empty(); })) return;
  const std::string_view listed = value_of(value_of("no_proxy").empty() ? "NO_PROXY" : "no_proxy");
  if (listed == "*") return;
  const std::string hosts = fmt::format("{}{}127.0.0.1", listed, listed.empty() ? "" : ",");
  own["no_proxy"] = own["NO_PROXY"] = hosts;
}

}  // namespace

Result<void> add_worker_variables(const ToolCall& call, const Environment::Variables& inherited,
                                  Environment::Variables& own) {
  const WorkerAccess& access = *call.access;
  // Python would order its sets anew in each process, and a request that shows one would never replay.
  if (!inherited.contains("PYTHONHASHSEED")) own.emplace("PYTHONHASHSEED", hash_seed_of(call));
  // It would also hold back what it prints to a pipe, and lose that when it is killed.
  if (!inherited.contains("PYTHONUNBUFFERED")) own.emplace("PYTHONUNBUFFERED", "1");
  own["PERDURE_STEP_URL"] = access.url;
  own["PERDURE_STEP_TOKEN"] = access.token;
  bypass_proxies(inherited, own);
  if (!access.model) return {};
  if (access.url.empty())
    return Error{errors::kConfiguration,
                 "the gateway cannot listen on 127.0.0.1; is the loopback interface up?"};
  own["OPENAI_BASE_URL"] = own["OPENAI_API_BASE"] = access.url + "/v1";
  own["ANTHROPIC_BASE_URL"] = access.url;
  own["OPENAI_API_KEY"] = own["ANTHROPIC_API_KEY"] = access.token;
  own["PERDURE_MODEL"] = *access.model;
  own.emplace("OPENAI_DEFAULT_MODEL", *access.model);
  // The Agents SDK would send its traces to OpenAI, with the token for a key.
  own.emplace("OPENAI_AGENTS_DISABLE_TRACING", "1");
  return {};
}

bool is_withheld(const ToolCall& call, const Environment::Variables& inherited, std::string_view name) {
  if (std::ranges::count(kOfOneCall, name) > 0) return true;
  if (!call.access || !call.access->model) return false;
  // A model's own headers and URL may hold its key as a secret. A task takes those that it needs through
  // `env`.
  const std::string_view value = variable_of(inherited, name);
  const auto holds = [&](const std::string& secret) {
    return secret == name ||
           (value.size() >= SecretMask::kShortestApiKey && variable_of(inherited, secret) == value);
  };
  const SecretNames& secrets = call.dag->secret_names;
  return name == "ANTHROPIC_AUTH_TOKEN" || std::ranges::any_of(secrets.api_keys, holds) ||
         std::ranges::any_of(secrets.secrets, holds);
}

}  // namespace perdure

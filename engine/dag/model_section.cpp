#include <fmt/core.h>

#include <algorithm>

#include "engine/dag/ids.hpp"
#include "engine/dag/target_section.hpp"

namespace perdure {
namespace {

// Some providers' keys are valid variable names. What gives them away is a long run of random characters.
bool looks_like_api_key(std::string_view text) {
  constexpr std::size_t kRandomRun = 20;
  if (text.starts_with("sk-")) return true;
  while (!text.empty()) {
    const std::string_view run = text.substr(0, text.find_first_of("_-"));
    const bool has_digit = run.find_first_of("0123456789") != std::string_view::npos;
    const bool has_lower = std::ranges::any_of(run, [](char c) { return c >= 'a' && c <= 'z'; });
    if (run.size() >= kRandomRun && (has_digit || (has_lower && lowercase(run) != run))) return true;
    text.remove_prefix(std::min(run.size() + 1, text.size()));
  }
  return false;
}

// No message shows the text, since it may be a key.
std::string read_api_key_env(const DocField& field) {
  const std::optional<std::string_view> name = field.text();
  if (!name) return {};
  if (looks_like_api_key(*name)) {
    field.error("looks like a key itself; put the key in an environment variable, and its name here");
  } else if (!is_variable_name(*name)) {
    field.error("must be the bare name of an environment variable, like OPENAI_API_KEY");
  }
  return std::string(*name);
}

ValueTemplate read_model_settings(const DocField& field, TemplateReader& templates, ModelApi api) {
  std::vector<std::string_view> own{"model", "messages", "tools", "stream", "n"};
  if (api == ModelApi::kAnthropic) own.emplace_back("system");
  // The last three would have the provider keep what the journal must.
  if (api == ModelApi::kOpenAiResponses)
    own.insert(own.end(), {"input", "instructions", "previous_response_id", "conversation", "background"});
  for (const DocField& setting : field.members()) {
    if (std::ranges::count(own, setting.name()) > 0) {
      setting.error_at_key(
          setting.name() == "stream"
              ? R"(cannot be set under "settings"; put it beside them)"
              : R"(cannot be set under "settings"; Perdure decides that part of the request)");
    }
  }
  if (!field.is(DocKind::kMap)) return {Json(JsonObject())};
  return templates.value(field, SecretUse::kRefused);
}

ScriptedAnswer::Call read_scripted_call(const DagDraft& draft, const DocField& field,
                                        TemplateReader& templates) {
  ScriptedAnswer::Call call{"", {Json(JsonObject())}};
  DocSection section(field);
  if (const auto tool = section.require("tool")) {
    call.tool = tool->text().value_or("");
    // Not an error: a script may stand in for a model that invents a tool.
    if (draft.needs_definitions() && !draft.has_mcp_server && !call.tool.empty() &&
        !draft.tool_and_agent_reads.contains(call.tool)) {
      tool->warning(fmt::format("is {}, which is neither a tool nor an agent{}", in_quotes(call.tool),
                                draft.problems.suggest(call.tool, draft.tool_and_agent_reads)));
    }
  }
  const auto arguments = section.take("arguments");
  if (arguments && !arguments->is(DocKind::kNull)) {
    call.arguments = templates.value(*arguments, SecretUse::kRefused);
  }
  section.finish();
  return call;
}

ScriptedAnswer read_scripted_answer(const DagDraft& draft, const DocField& field, TemplateReader& templates) {
  if (field.node().is_scalar()) return {templates.text(field, SecretUse::kRefused)};
  ScriptedAnswer answer;
  DocSection section(field);
  if (const auto text = section.take("text")) answer.text = templates.text(*text, SecretUse::kRefused);
  if (const auto calls = section.take("calls")) {
    for (const DocField& call : calls->items())
      answer.calls.push_back(read_scripted_call(draft, call, templates));
    if (answer.calls.size() > Limits::kCallsPerAnswer) {
      calls->error(fmt::format("has more than {} calls, the most in one answer", Limits::kCallsPerAnswer));
    }
  }
  if (field.is(DocKind::kMap) && field.node().children.empty()) field.error(R"(needs "text" or "calls")");
  section.finish();
  return answer;
}

Price read_price(const DocField& field, ModelApi api) {
  constexpr double kHighestPrice = 1e9;
  // Anthropic states them as shares of the input's price.
  const double read_share = api == ModelApi::kAnthropic ? 0.1 : 1;
  const double write_share = api == ModelApi::kAnthropic ? 1.25 : 1;
  DocSection section(field);
  const auto rate = [](const std::optional<DocField>& given, double otherwise) {
    return given ? given->number(0, kHighestPrice).value_or(0) : otherwise;
  };
  Price price{rate(section.require("input"), 0), rate(section.require("output"), 0)};
  price.cached_input = rate(section.take("cached_input"), read_share * price.input);
  price.cache_write = rate(section.take("cache_write"), write_share * price.input);
  section.finish();
  return price;
}

ModelRate read_rate(const DocField& field) {
  constexpr unsigned kHighestRate = 2'000'000'000;
  ModelRate rate;
  DocSection section(field);
  const auto requests = section.take_unless_null("requests");
  const auto tokens = section.take_unless_null("tokens");
  if (requests) rate.requests = requests->whole_number(1, kHighestRate);
  if (tokens) rate.tokens = tokens->whole_number(1, kHighestRate);
  if (!requests && !tokens && field.is(DocKind::kMap))
    field.error_at_key(R"(needs "requests", "tokens" or both)");
  if (const auto per = section.take("per")) {
    rate.per = per->timeout().value_or(rate.per);
    if (rate.per < std::chrono::milliseconds(100) || rate.per > std::chrono::days(1))
      per->error("must be from 100ms to 1d");
  }
  section.finish();
  return rate;
}

void read_model_endpoint(DocSection& section, TemplateReader& templates, ModelDef& model) {
  constexpr unsigned kMostRequestRetries = 100;
  constexpr unsigned kMostConcurrency = 1'000'000;
  const auto take = [&](std::string_view key) {
    return section.take_if(model.api != ModelApi::kScripted, key, "models that are not scripted");
  };
  if (const auto url = take("base_url")) model.base_url = read_url(*url, templates);
  if (const auto variable = take("api_key_env")) model.api_key_env = read_api_key_env(*variable);
  if (const auto headers = take("headers")) model.headers = read_headers(*headers, templates);
  if (const auto timeout = take("timeout")) model.timeout = timeout->timeout().value_or(model.timeout);
  if (const auto stream = take("stream")) model.stream = stream->boolean() == true;
  if (const auto native = take("structured_output")) model.structured_output = native->boolean() == true;
  if (const auto most = take("max_concurrency"))
    model.max_concurrency = most->whole_number(1, kMostConcurrency);
  if (const auto rate = take("rate")) model.rate = read_rate(*rate);
  if (const auto retries = take("request_retries")) {
    model.request_retries = retries->whole_number(0, kMostRequestRetries).value_or(0);
  }
}

}  // namespace

void read_model(DagDraft& draft, const DocField& entry) {
  ModelDef model{std::string(entry.name())};
  TemplateReader templates(draft, draft.model_reads[model.id]);
  DocSection section(entry);
  const auto api = section.require("api");
  constexpr auto kApis = names_of(ModelApi{});
  const std::size_t apis = draft.is_code ? kApis.size() : static_cast<std::size_t>(ModelApi::kCode);
  const std::optional<std::size_t> known_api = api ? api->one_of(std::span(kApis).first(apis)) : std::nullopt;
  model.api = static_cast<ModelApi>(known_api.value_or(0));
  const bool scripted = model.api == ModelApi::kScripted;

  model.name = Template::literal(model.id);
  if (const auto name = known_api && !scripted ? section.require("name") : section.take("name")) {
    model.name = templates.text(*name, SecretUse::kRefused);
    if (name->is(DocKind::kString) && name->node().text.empty()) name->error("is empty");
  }
  if (const auto settings = section.take("settings"))
    model.settings = read_model_settings(*settings, templates, model.api);
  read_model_endpoint(section, templates, model);
  if (const auto price = section.take("price")) model.price = read_price(*price, model.api);
  if (const auto fallback = section.take("fallback")) model.fallback = fallback->text().value_or("");
  if (const auto answers =
          scripted ? section.require("answers") : section.take_if(!known_api, "answers", "scripted models")) {
    for (const DocField& answer : answers->items()) {
      model.answers.push_back(read_scripted_answer(draft, answer, templates));
    }
    if (answers->node().children.empty() && answers->node().text.empty()) answers->error_at_key("is empty");
  }
  section.finish();
  draft.dag.models.emplace(entry.name(), std::move(model));
}

void check_fallback(DagDraft& draft, const DocField& entry) {
  constexpr std::size_t kLongestChain = 16;
  const ByName<ModelDef>& models = draft.dag.models;
  const std::vector<DocField> keys = entry.is(DocKind::kMap) ? entry.members() : std::vector<DocField>();
  const auto field = std::ranges::find(keys, "fallback", &DocField::name);
  if (field == keys.end() || !field->node().is_scalar() || field->is(DocKind::kNull)) return;
  if (!models.contains(field->node().text) && draft.needs_definitions()) {
    field->error(fmt::format("is {}, which is not defined under \"models\"{}", in_quotes(field->node().text),
                             draft.problems.suggest(field->node().text, models)));
  }
  std::string path(entry.name());
  auto next = models.find(field->node().text);
  for (std::size_t length = 1; next != models.end(); next = models.find(next->second.fallback)) {
    path += " -> " + next->first;
    if (next->first != entry.name() && ++length <= kLongestChain) continue;
    field->error(fmt::format("must lead to a last model within {}, but goes {}", kLongestChain,
                             abbreviate(path, 400)));
    return;
  }
}

}  // namespace perdure

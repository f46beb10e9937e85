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

ValueTemplate read_model_settings(const DocField& field, TemplateReader& templates) {
  constexpr auto kOwnFields = names("model", "messages", "tools", "stream", "n");
  for (const DocField& setting : field.members()) {
    if (std::ranges::find(kOwnFields, setting.name()) != kOwnFields.end()) {
      setting.error_at_key("cannot be set under \"settings\"; Perdure decides that part of the request");
    }
  }
  if (!field.is(DocKind::kMap)) return {Json(JsonObject())};
  return templates.value(field, SecretUse::kRefused);
}

ScriptedAnswer::Call read_scripted_call(const DagDraft& draft, const DocField& field,
                                        TemplateReader& templates) {
  ScriptedAnswer::Call call{"", {Json(JsonObject())}};
  DocSection section(field, DagPart::kOther);
  if (const auto tool = section.require("tool")) {
    call.tool = tool->text().value_or("");
    // Not an error: a script may stand in for a model that invents a tool.
    if (draft.needs_definitions() && !call.tool.empty() && !draft.tool_and_agent_reads.contains(call.tool)) {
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
  DocSection section(field, DagPart::kOther);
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

Price read_price(const DocField& field) {
  constexpr double kHighestPrice = 1e9;
  DocSection section(field, DagPart::kOther);
  const auto rate = [](const std::optional<DocField>& given, double otherwise) {
    return given ? given->number(0, kHighestPrice).value_or(0) : otherwise;
  };
  Price price{rate(section.require("input"), 0), rate(section.require("output"), 0)};
  price.cached_input = rate(section.take("cached_input"), price.input);
  price.cache_write = rate(section.take("cache_write"), price.input);
  section.finish();
  return price;
}

void read_model_endpoint(DocSection& section, TemplateReader& templates, ModelDef& model) {
  constexpr unsigned kMostRequestRetries = 100;
  const auto take = [&](std::string_view key) {
    return section.take_if(model.api != ModelApi::kScripted, key, "models that are not scripted");
  };
  if (const auto url = take("base_url")) model.base_url = read_url(*url, templates);
  if (const auto variable = take("api_key_env")) model.api_key_env = read_api_key_env(*variable);
  if (const auto headers = take("headers")) model.headers = read_headers(*headers, templates);
  if (const auto timeout = take("timeout")) model.timeout = timeout->timeout().value_or(model.timeout);
  if (const auto retries = take("request_retries")) {
    model.request_retries = retries->whole_number(0, kMostRequestRetries).value_or(0);
  }
}

}  // namespace

void read_model(DagDraft& draft, const DocField& entry) {
  ModelDef model{std::string(entry.name())};
  TemplateReader templates(draft, draft.model_reads[model.id]);
  DocSection section(entry, DagPart::kModel);
  const auto api = section.require("api");
  constexpr auto kApis = names_of(ModelApi{});
  const std::size_t apis = draft.is_code ? kApis.size() : static_cast<std::size_t>(ModelApi::kCode);
  const std::optional<std::size_t> known_api =
      api ? api->one_of(std::span(kApis).first(apis), DagPart::kApi) : std::nullopt;
  model.api = static_cast<ModelApi>(known_api.value_or(0));
  const bool scripted = model.api == ModelApi::kScripted;

  model.name = Template::literal(model.id);
  if (const auto name = known_api && !scripted ? section.require("name") : section.take("name")) {
    model.name = templates.text(*name, SecretUse::kRefused);
    if (name->is(DocKind::kString) && name->node().text.empty()) name->error("is empty");
  }
  if (const auto settings = section.take("settings"))
    model.settings = read_model_settings(*settings, templates);
  read_model_endpoint(section, templates, model);
  if (const auto price = section.take("price")) model.price = read_price(*price);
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

}  // namespace perdure

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/dag/ids.hpp"
#include "engine/dag/params.hpp"
#include "engine/dag/template_reader.hpp"
#include "engine/dag/triggers.hpp"

namespace perdure {
namespace {

void read_webhook_secrets(DagDraft& draft, const DocField& field, WebhookSource& webhook) {
  const std::vector<DocField> listed = field.one_or_more();
  if ((listed.empty() && !field.is(DocKind::kMap)) || listed.size() > TriggerLimits::kSecrets)
    return field.error(fmt::format("must be a secret, or a list of up to {}", TriggerLimits::kSecrets));
  for (const DocField& item : listed) {
    const std::size_t errors_before = draft.problems.errors();
    TemplateReads reads;
    const Template text = TemplateReader(draft, reads).text(item, SecretUse::kAllowed);
    if (const auto* secret = text.parts.size() == 1 ? std::get_if<SecretName>(text.parts.data()) : nullptr) {
      webhook.secrets.push_back(secret->name);
    } else if (draft.problems.errors() == errors_before) {
      item.error(R"(must name a variable, like "{{ secrets.HOOK_SECRET }}", since each run stores the file)");
    }
  }
}

WebhookSource read_webhook(DagDraft& draft, const DocField& field) {
  WebhookSource webhook;
  DocSection section(field);
  if (const auto verify = section.require("verify"))
    webhook.scheme = verify->choice<SignatureScheme>().value_or(webhook.scheme);
  if (const auto secret = section.require("secret")) read_webhook_secrets(draft, *secret, webhook);
  const bool is_plain = webhook.scheme == SignatureScheme::kHmac;
  if (const auto header =
          is_plain ? section.require("header") : section.take_if(false, "header", "verify: hmac")) {
    const std::optional<std::string_view> name = header->text();
    if (name && !is_header_name(*name)) header->error("must be the name of a header, like X-Signature");
    webhook.header = lowercase(name.value_or(""));
  }
  if (const auto prefix = section.take_if(is_plain, "prefix", "verify: hmac"))
    webhook.prefix = prefix->text().value_or("");
  if (const auto bytes = section.take("max_bytes"))
    webhook.max_bytes = bytes->whole_number(1, TriggerLimits::kBodyBytes).value_or(1);
  if (const auto rate = section.take("max_per_minute"))
    webhook.max_per_minute = rate->whole_number(1, TriggerLimits::kPerMinute).value_or(1);
  section.finish();
  return webhook;
}

std::string read_followed_dag(const DocField& field) {
  const std::optional<std::string_view> id = field.text();
  if (const std::string fault = id ? check_id(*id) : ""; !fault.empty())
    field.error("must be the id of a DAG, which is its file's name without the ending: " + fault);
  return std::string(id.value_or(""));
}

RunSource read_run_source(const DocField& field) {
  if (field.node().is_scalar()) return {read_followed_dag(field)};
  RunSource source;
  DocSection section(field);
  if (const auto dag = section.require("dag")) source.dag = read_followed_dag(*dag);
  if (const auto states = section.take("state")) {
    static constexpr auto kEndings = names("success", "failed", "cancelled");
    source.states.clear();
    const std::vector<DocField> listed = states->one_or_more();
    if (listed.empty() && !states->is(DocKind::kMap))
      states->error_at_key("is empty; list endings, like [success, failed]");
    for (const DocField& state : listed) {
      if (const auto index = state.one_of(kEndings)) source.states.emplace_back(kEndings.at(*index));
    }
  }
  section.finish();
  return source;
}

std::string read_file_pattern(const DocField& field) {
  const std::optional<std::string_view> text = field.text();
  if (!text) return {};
  if (trim(*text).empty() || text->ends_with('/') || text->find('\0') != std::string_view::npos) {
    field.error(R"(must be a pattern of files, like "drop/*.pdf")");
  } else if (text->find("{{") != std::string_view::npos) {
    field.error("takes no templates");
  } else if (text->find("**") != std::string_view::npos) {
    field.error(R"(has **, which is not supported; write one * for each level, like "drop/*/*.pdf")");
  } else if (text->find('/', text->starts_with("./") ? 2 : 0) == std::string_view::npos) {
    field.error(
        R"(would have files dropped among the DAGs, where one could run as a DAG; name a folder, like "drop/*.pdf")");
  } else if (text->starts_with('~')) {
    field.error("starts with ~, which only a shell expands; write the whole path");
  }
  return std::string(*text);
}

FilesSource read_files_source(const DocField& field) {
  if (field.node().is_scalar()) return {read_file_pattern(field)};
  FilesSource source;
  DocSection section(field);
  if (const auto path = section.require("path")) source.pattern = read_file_pattern(*path);
  if (const auto settle = section.take("settle")) source.settle = settle->timeout().value_or(source.settle);
  section.finish();
  return source;
}

// A run that cannot start would otherwise be found out only when its event comes.
void check_trigger_params(const Dag& dag, const DocField& entry, const std::optional<DocField>& params) {
  const std::vector<DocField> given = params ? params->members() : std::vector<DocField>();
  bool has_unknown = false;
  for (const DocField& param : given) {
    if (dag.params.contains(param.name())) continue;
    has_unknown = true;
    param.error_at_key(R"(is not declared under the DAG's "params")" +
                       param.problems().suggest(param.name(), dag.params));
  }
  for (const auto& param : dag.params) {
    const std::string_view name = param.key();
    if (has_unknown || !param.value().is_null() || std::ranges::count(given, name, &DocField::name) > 0)
      continue;
    entry.error_at_key(
        fmt::format(R"(gives no value for the required param {}; add it under "params")", in_quotes(name)));
  }
}

void read_trigger_params(const Dag& dag, const DocField& entry, const std::optional<DocField>& params,
                         TemplateReader& templates, TriggerDef& trigger) {
  if (params) trigger.params = templates.value(*params, SecretUse::kRefused);
  if (!params || params->is(DocKind::kMap)) return check_trigger_params(dag, entry, params);
  const auto* text = std::get_if<Template>(&trigger.params.content);
  if (text == nullptr || text->sole_expression() == nullptr)
    params->error("must be a map of the DAG's params, or one {{ }} that gives such a map");
}

TriggerSignal read_trigger_signal(const DocField& field, TemplateReader& templates, std::string_view event) {
  TriggerSignal signal{.payload = {*Template::parse(fmt::format("{{{{ {} }}}}", event))}};
  DocSection section(field);
  if (const auto name = section.require("name")) {
    signal.name = templates.text(*name, SecretUse::kRefused);
    const std::string& text = name->node().text;
    const bool is_fixed = name->node().is_scalar() && text.find("{{") == std::string::npos;
    if (const std::string fault = is_fixed ? check_id(text) : ""; !fault.empty())
      name->error("is not a valid name for a signal: " + fault);
  }
  if (const auto key = section.take("key")) signal.key = templates.text(*key, SecretUse::kRefused);
  if (const auto payload = section.take("payload"))
    signal.payload = templates.value(*payload, SecretUse::kRefused);
  section.finish();
  return signal;
}

// An expression, or text with several.
Template read_event_id(const DocField& field, TemplateReader& templates) {
  const std::size_t errors_before = field.problems().errors();
  Template id;
  if (field.node().text.find("{{") != std::string::npos) {
    id = templates.text(field, SecretUse::kRefused);
  } else if (std::optional<Expression> expression = templates.condition(field)) {
    id.parts.emplace_back(*std::move(expression));
  }
  const auto reads_event = [](const Reference& reference) { return reference.path.front() != "env"; };
  if (field.problems().errors() == errors_before && std::ranges::none_of(id.references(), reads_event))
    field.error("reads nothing of the event, so every event after the first would be a repeat");
  return id;
}

TriggerDef read_trigger(DagDraft& draft, const DocField& entry) {
  static constexpr auto kOfWebhook = names("body", "headers");
  static constexpr auto kOfRun = names("ended");
  static constexpr auto kOfFiles = names("file");
  TriggerDef trigger{std::string(entry.name())};
  DocSection section(entry);
  section.description();
  const std::optional<DocField> source = section.require_one_of(kTriggerKinds);
  const std::optional<DocField> when = section.take("when");
  const std::optional<DocField> id = section.take("id");
  const std::optional<DocField> signal = section.take("signal");
  const std::optional<DocField> params = section.take_unless_null("params");
  const std::size_t errors_before = draft.problems.errors();
  section.finish();
  if (!source) return trigger;
  const bool has_odd_key = draft.problems.errors() != errors_before;

  std::span<const std::string_view> roots = kOfWebhook;
  std::span<const std::string_view> members;
  if (source->name() == "webhook") {
    trigger.source = read_webhook(draft, *source);
  } else if (source->name() == "run") {
    trigger.source = read_run_source(*source);
    roots = kOfRun;
    members = kEndedMembers;
  } else {
    trigger.source = read_files_source(*source);
    roots = kOfFiles;
    members = kFileMembers;
  }
  TemplateReads reads;
  TemplateReader templates = TemplateReader(draft, reads).for_trigger(roots, members);
  if (when) trigger.when = templates.condition(*when);
  if (id) trigger.id = read_event_id(*id, templates);
  if (signal && params)
    params->error_at_key(R"(cannot go with "signal", which starts no run; keep one of them)");
  if (signal) {
    trigger.signal = read_trigger_signal(*signal, templates, roots.front());
  } else if (!has_odd_key) {
    read_trigger_params(draft.dag, entry, params, templates, trigger);
  }
  return trigger;
}

}  // namespace

void read_triggers(DagDraft& draft, const DocField& section) {
  const std::vector<DocField> entries = named_entries(section, "trigger", check_tool_name);
  if (entries.size() > TriggerLimits::kPerDag) {
    section.error_at_key(
        fmt::format("has {} triggers; the most is {}", entries.size(), TriggerLimits::kPerDag));
    return;
  }
  Triggers triggers;
  for (const DocField& entry : entries) triggers.all.push_back(read_trigger(draft, entry));
  if (!entries.empty()) draft.dag.triggers = std::make_shared<const Triggers>(std::move(triggers));
}

}  // namespace perdure

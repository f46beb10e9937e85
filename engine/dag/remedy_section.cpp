#include "engine/dag/remedy_section.hpp"

#include <algorithm>
#include "engine/dag/target_section.hpp"

namespace perdure {
namespace {

constexpr Duration kCheckTimeout = std::chrono::seconds(30);
constexpr auto kNamesOfCheck = names("call");
constexpr auto kNamesOfVerdict = names("call", "reply");
constexpr auto kNamesOfUndo = names("call", "result");
constexpr auto kNamesOfUndosVerdict = names("call", "result", "reply");

std::span<const std::string_view> members_of_reply(const ActionDef& action) {
  static constexpr auto kOfTool = names("is_error", "body");
  static constexpr auto kOfRequest = names("status", "body");
  static constexpr auto kOfCommand = names("exit_code", "body");
  if (!action.mcp_tool.empty()) return kOfTool;
  return std::holds_alternative<HttpDef>(action.target) ? kOfRequest : kOfCommand;
}

// Returns the key that says what it does.
std::optional<DocField> read_action(DocSection& section, TemplateReader& templates, const TargetDef* server,
                                    ActionDef& action) {
  const auto what = section.require_one_of(names("command", "shell", "http", "tool"));
  const bool is_tool = what && what->name() == "tool";
  if (is_tool && server == nullptr) {
    what->error_at_key(R"(names another tool of the same MCP server, and this is no server's tool; )"
                       R"(use "http", "command" or "shell")");
  } else if (is_tool) {
    action.target = *server;
    action.mcp_tool = what->text().value_or("");
    if (what->is(DocKind::kString) && action.mcp_tool.empty()) what->error("is empty");
  } else if (what) {
    action.target = read_target(*what, templates);
  }
  if (const auto arguments = section.take_if(is_tool, "args", R"(a "tool")")) {
    if (!arguments->is(DocKind::kMap)) arguments->wrong_kind("a map");
    action.mcp_arguments = templates.value(*arguments, SecretUse::kRefused);
  }
  auto* process = is_tool ? nullptr : std::get_if<ProcessDef>(&action.target);
  if (const auto env = section.take_if(process != nullptr, "env", R"(a "command" or "shell")"))
    process->env = read_env(*env, templates);
  if (const auto timeout = section.take("timeout"))
    action.timeout = timeout->timeout().value_or(action.timeout);
  return what;
}

std::shared_ptr<const CheckDef> read_check(const DocField& field, const TemplateReader& outer,
                                           const TargetDef* server, bool is_of_undo) {
  constexpr unsigned kMostTries = 1000;
  using Names = std::span<const std::string_view>;
  auto check = std::make_shared<CheckDef>();
  check->action.timeout = kCheckTimeout;
  DocSection section(field);
  TemplateReader templates = outer.for_remedy(is_of_undo ? Names(kNamesOfUndo) : Names(kNamesOfCheck));
  const auto what = read_action(section, templates, server, check->action);
  if (what && what->name() == "http" && what->node().member("method") == nullptr) {
    auto& request = std::get<HttpDef>(check->action.target);
    if (!request.body) request.method = "GET";
  }
  TemplateReader verdicts =
      outer.for_remedy(is_of_undo ? Names(kNamesOfUndosVerdict) : Names(kNamesOfVerdict),
                       what ? members_of_reply(check->action) : Names());
  const auto read_verdict = [&](const std::optional<DocField>& condition) {
    std::optional<Expression> test = condition ? verdicts.condition(*condition) : std::nullopt;
    const auto is_reply = [](const Reference& read) { return read.path.front() == "reply"; };
    if (test && std::ranges::none_of(test->references(), is_reply))
      condition->error("must read reply, or it would say the same whatever happened");
    return test;
  };
  if (auto ran = read_verdict(section.require("ran_when"))) check->ran_when = *std::move(ran);
  check->not_ran_when = read_verdict(section.take_unless_null("not_ran_when"));
  if (const auto result = section.take_unless_null("result")) check->result = verdicts.condition(*result);
  if (const auto tries = section.take("tries")) check->tries = tries->whole_number(1, kMostTries).value_or(1);
  section.finish();
  return check;
}

std::shared_ptr<const UndoDef> read_undo(const DocField& field, const TemplateReader& outer,
                                         const TargetDef* server) {
  auto undo = std::make_shared<UndoDef>();
  DocSection section(field);
  TemplateReader templates = outer.for_remedy(kNamesOfUndo);
  read_action(section, templates, server, undo->action);
  read_success_status(section,
                      undo->action.mcp_tool.empty() ? std::get_if<HttpDef>(&undo->action.target) : nullptr);
  if (const auto check = section.take_unless_null("check"))
    undo->check = read_check(*check, outer, server, true);
  if (const auto approval = section.take("approval")) undo->approval = read_approval(*approval, templates);
  if (const auto on_error = section.take("on_error"))
    undo->errors_are_proof = on_error->one_of(names("fail")).has_value();
  section.finish();
  return undo;
}

}  // namespace

Remedies read_remedies(DocSection& section, const TemplateReader& templates, bool applies,
                       std::string_view where, const TargetDef* server) {
  Remedies remedies;
  if (const auto check = section.take_if(applies, "check", where); check && !check->is(DocKind::kNull))
    remedies.check = read_check(*check, templates, server, false);
  const auto undo = section.take_if(applies, "undo", where);
  if (!undo || undo->is(DocKind::kNull)) return remedies;
  if (!undo->node().is_scalar()) {
    remedies.undo = read_undo(*undo, templates, server);
  } else if (undo->text() == "keep") {
    remedies.is_kept = true;
  } else {
    undo->error("must be a map, like {http: URL}, or the word keep for an effect that may stand");
  }
  return remedies;
}

Remedies read_remedies_in_code(DocSection& section, std::string_view tool, bool applies,
                               std::string_view where) {
  const auto callable = [&](std::string_view part) { return CodeDef{std::string(tool).append(part)}; };
  const auto is_set = [](const std::optional<DocField>& field) { return field && field->boolean() == true; };
  Remedies remedies;
  if (is_set(section.take_if(applies, "check", where)))
    remedies.check = check_by_own_code(callable(kCheckOfTool));
  const auto given = section.take_if(applies, "undo", where);
  if (!given) return remedies;
  if (given->node().is_scalar()) {
    remedies.is_kept = given->one_of(names("keep")).has_value();
    return remedies;
  }
  DocSection own(*given);
  UndoDef undo{{.target = callable(kUndoOfTool)}};
  if (is_set(own.take("check"))) undo.check = check_by_own_code(callable(kCheckOfUndo));
  if (is_set(own.take("approval"))) undo.approval = *Expression::parse("true");
  own.finish();
  remedies.undo = std::make_shared<const UndoDef>(std::move(undo));
  return remedies;
}

std::shared_ptr<const CheckDef> check_by_own_code(TargetDef target) {
  static const CheckDef kVerdicts{
      .ran_when = *Expression::parse("reply.exit_code == 0 and reply.body.ran == true"),
      .not_ran_when = *Expression::parse("reply.exit_code == 0 and reply.body.ran == false"),
      .result = *Expression::parse("reply.body.result")};
  auto check = std::make_shared<CheckDef>(kVerdicts);
  check->action = {.target = std::move(target), .timeout = kCheckTimeout};
  return check;
}

}  // namespace perdure

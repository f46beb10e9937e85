#include "engine/dag/target_section.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/dag/ids.hpp"
#include "engine/dag/scalar.hpp"

namespace perdure {
namespace {

constexpr auto kTargetMethods = names("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS");

// Whether the text outside the template's holes has a character for which the test holds.
bool has_literal_character(const Template& text, bool (*test)(unsigned char)) {
  return std::ranges::any_of(text.parts, [&](const Template::Part& part) {
    const auto* literal = std::get_if<std::string>(&part);
    return literal != nullptr &&
           std::ranges::any_of(*literal, [&](char c) { return test(static_cast<unsigned char>(c)); });
  });
}

void refuse_nul_character(const DocField& field) {
  if (field.node().text.find('\0') != std::string::npos) {
    field.error("holds a NUL character, which cannot be passed to a program");
  }
}

void refuse_command_string(const DocField& field) {
  constexpr std::size_t kWordsShown = 3;
  std::string_view rest = trim(field.node().text);
  std::vector<std::string> words;
  while (!rest.empty() && words.size() < kWordsShown && rest.front() != '"' && rest.front() != '\'' &&
         !rest.starts_with("{{")) {
    const std::string_view word = rest.substr(0, rest.find_first_of(" \t\n"));
    words.push_back(in_quotes(word));
    rest = trim(rest.substr(word.size()));
  }
  if (!rest.empty() || words.empty()) words.emplace_back("...");
  field.error(
      fmt::format("must be a list of the program and its arguments, like [{}]; for a line of shell, use "
                  "\"shell\" instead",
                  fmt::join(words, ", ")));
}

ProcessDef read_command_list(const DocField& field, TemplateReader& templates) {
  ProcessDef process;
  if (field.node().is_scalar() && !field.is(DocKind::kNull)) {
    refuse_command_string(field);
    return process;
  }
  const std::vector<DocField> words = field.items();
  const bool no_program = words.empty() ? !field.is(DocKind::kMap)
                                        : words[0].is(DocKind::kString) && words[0].node().text.empty();
  if (no_program) field.error("must start with the program to run");
  for (const DocField& word : words) {
    refuse_nul_character(word);
    process.argv.push_back(templates.text(word, SecretUse::kAllowed));
  }
  return process;
}

ProcessDef read_shell_script(const DocField& field, const TemplateReader& templates) {
  const std::optional<std::string_view> script = field.text();
  if (!script) return {};
  if (trim(*script).empty()) field.error("is empty");
  refuse_nul_character(field);
  if (const std::optional<std::size_t> offset = templates.find_own_template(*script)) {
    field.error_within(
        *offset, fmt::format("takes no templates, because a value could be run as code; pass the value in "
                             "\"env\" and write \"$NAME\", or {}",
                             templates.payload().empty()
                                 ? "in \"stdin\""
                                 : fmt::format("read the {} from stdin", templates.payload())));
  }
  return {.argv = {Template::literal("/bin/sh"), Template::literal("-c"),
                   Template::literal(std::string(*script))},
          .is_script = true};
}

std::string read_http_method(const DocField& field) {
  const std::string lower = lowercase(field.node().text);
  for (const std::string_view method : kTargetMethods) {
    if (lowercase(method) == lower) return std::string(method);
  }
  field.one_of(kTargetMethods);
  return {};
}

HttpDef read_http_request(const DocField& field, TemplateReader& templates) {
  HttpDef http{templates.payload().empty() ? "GET" : "POST"};
  if (field.node().is_scalar()) {
    http.url = read_url(field, templates);
    return http;
  }
  DocSection section(field);
  if (const auto url = section.require("url")) http.url = read_url(*url, templates);
  if (const auto headers = section.take("headers")) http.headers = read_headers(*headers, templates);
  const auto body = section.take("body");
  if (body && !body->is(DocKind::kNull)) {
    http.body = templates.value(*body, SecretUse::kAllowed);
    http.method = "POST";
  }
  if (const auto method = section.take("method")) http.method = read_http_method(*method);
  read_success_status(section, &http);
  if (body && http.body && http.method == "HEAD") body->error_at_key("cannot go with the method HEAD");
  section.finish();
  return http;
}

}  // namespace

TargetDef read_target(const DocField& field, TemplateReader& templates) {
  if (field.name() == "command") return read_command_list(field, templates);
  if (field.name() == "shell") return read_shell_script(field, templates);
  return read_http_request(field, templates);
}

void read_success_status(DocSection& section, HttpDef* http) {
  constexpr std::size_t kMostStatuses = 100;
  const auto field = section.take_if(http != nullptr, "success_status", "http requests");
  if (!field) return;
  const std::vector<DocField> listed = field->one_or_more();
  if (listed.size() > kMostStatuses)
    return field->error(fmt::format("lists over {} statuses", kMostStatuses));
  for (const DocField& entry : listed) {
    if (const auto status = entry.whole_number(200, 599)) http->success_status.push_back(*status);
  }
}

std::optional<ToolEffect> read_effect(const DocField& field, bool is_callback) {
  const std::optional<ToolEffect> effect = field.choice<ToolEffect>();
  if (!is_callback || effect != ToolEffect::kRead) return effect;
  field.error(R"(cannot be read beside "wait_for", since the request is to be sent once; leave it out)");
  return std::nullopt;
}

std::optional<Expression> read_approval(const DocField& field, TemplateReader& templates) {
  const std::string& word = field.node().text;
  if (word == "never" || spelt_boolean(word) == false) return std::nullopt;
  if (word == "always") return *Expression::parse("true");
  if (!word.empty() && word.find_first_of(" .([{<>=") == std::string::npos && !spelt_boolean(word)) {
    const std::string nearest = field.problems().suggest(word, names("never", "always"));
    field.error("must be never, always, or a condition like args.amount > 100" + nearest);
    return std::nullopt;
  }
  return templates.condition(field);
}

Template read_env_variable(const DocField& variable, TemplateReader& templates) {
  if (!is_variable_name(variable.name())) {
    variable.error_at_key("is not a variable name; use letters, digits and _, and no digit first");
  }
  refuse_nul_character(variable);
  return templates.text(variable, SecretUse::kAllowed);
}

NamedTemplates read_env(const DocField& field, TemplateReader& templates) {
  NamedTemplates env;
  for (const DocField& variable : field.members()) {
    env.emplace_back(variable.name(), read_env_variable(variable, templates));
  }
  return env;
}

NamedTemplates read_headers(const DocField& field, TemplateReader& templates) {
  NamedTemplates headers;
  std::set<std::string> seen;
  for (const DocField& header : field.members()) {
    const std::string lower = lowercase(header.name());
    if (!is_header_name(lower)) {
      header.error_at_key("is not a header name; use letters, digits and -");
    } else if (lower == "content-length" || lower == "transfer-encoding") {
      header.error_at_key("is a header that Perdure sets from the body; remove it");
    } else if (!seen.insert(lower).second) {
      header.error_at_key("is given twice; header names ignore case");
    }
    Template value = templates.text(header, SecretUse::kAllowed);
    if (has_literal_character(value, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; })) {
      header.error("is a header, so it cannot hold a line break or another control character");
    }
    headers.emplace_back(header.name(), std::move(value));
  }
  return headers;
}

// Messages do not show the URL, which may hold a credential.
Template read_url(const DocField& field, TemplateReader& templates) {
  Template url = templates.text(field, SecretUse::kAllowed);
  const std::string lower = lowercase(field.node().text);
  const bool unread = url.parts.empty() && !(field.is(DocKind::kString) && lower.empty());
  if (unread) return url;
  const bool starts_with_hole = !url.parts.empty() && !std::holds_alternative<std::string>(url.parts.front());
  if (!starts_with_hole && !lower.starts_with("http://") && !lower.starts_with("https://")) {
    field.error("must be a URL that starts with http:// or https://");
  } else if (has_literal_character(url, [](unsigned char c) { return c <= ' ' || c == 0x7F; })) {
    field.error("is a URL, so it cannot hold a space or a line break; write a space as %20");
  } else if (!starts_with_hole) {
    const std::size_t host = lower.find("//") + 2;
    if (host == lower.size() || lower.find_first_of("/:?#", host) == host) field.error("has no host");
  }
  return url;
}

}  // namespace perdure

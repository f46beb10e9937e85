#include "engine/dag/recognise.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "engine/base/names.hpp"
#include "engine/base/text.hpp"
#include "engine/dag/document.hpp"
#include "engine/dag/encoding.hpp"

namespace perdure {
namespace {

// A larger file is parsed only if a glance at it, or its past, says that it is a DAG.
constexpr std::size_t kAlwaysParsedBytes = std::size_t{64} * 1024;

// What the keys at a file's top level say of it.
struct DagSigns {
  bool tasks = false;
  bool tasks_is_map = false;
  bool misspelt_tasks = false;
  bool schedule = false;
  bool key_of_dags = false;

  void add(std::string_view key, bool is_map) {
    // Not `id`, `description`, `timezone` or the dates, which data has as often.
    constexpr auto kKeysOfDags = names("params", "defaults", "include", "models", "tools", "agents",
                                       "budgets", "catchup", "max_active_runs", "max_active_tasks");
    constexpr std::size_t kLongestMisspelling = 6;
    if (key == "tasks") {
      tasks = true;
      tasks_is_map = tasks_is_map || is_map;
    } else if (key == "schedule") {
      schedule = true;
    } else if (std::ranges::find(kKeysOfDags, key) != kKeysOfDags.end()) {
      key_of_dags = true;
    } else if (key.size() <= kLongestMisspelling && (key.starts_with('t') || key.starts_with('T'))) {
      misspelt_tasks = misspelt_tasks || !did_you_mean(key, {"tasks"}).empty();
    }
  }
  bool any() const { return tasks || misspelt_tasks || schedule; }
  bool enough() const {
    return tasks_is_map || ((tasks || misspelt_tasks) && schedule) || (any() && key_of_dags);
  }
};

std::string_view bare_key(std::string_view text) {
  text = trim(text);
  const bool quoted = text.size() >= 2 && (text.front() == '"' || text.front() == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

// For text that starts with the brace of JSON or of YAML's flow style.
DagSigns signs_in_braces(std::string_view text) {
  DagSigns signs;
  std::size_t depth = 0;
  std::size_t key_start = 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1U : 0U;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (c == '}' || c == ']') {
      if (--depth == 0) break;
    } else if (depth == 1 && (c == ',' || c == '\n')) {
      key_start = at + 1;
    } else if (depth == 1 && c == ':') {
      const std::size_t value = text.find_first_not_of(" \t\r\n", at + 1);
      signs.add(bare_key(text.substr(key_start, at - key_start)),
                value != std::string_view::npos && text[value] == '{');
      key_start = at + 1;
    }
  }
  return signs;
}

// Takes lines off the text up to the first with content, and gives that one; "" at the end.
std::string_view take_content_line(std::string_view& text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const std::string_view content = trim(line);
    if (!content.empty() && !content.starts_with('#') && !line.starts_with('%') && !line.starts_with("---") &&
        !line.starts_with("```")) {
      return line;
    }
  }
  return {};
}

bool opens_a_map(std::string_view value, std::string_view below) {
  if (value.starts_with('{') || value.starts_with('*')) return true;
  if (!value.empty() && !value.starts_with('#') && !value.starts_with('&')) return false;
  const std::string_view line = take_content_line(below);
  const std::string_view content = trim(line);
  return content.data() != line.data() && !content.starts_with('-') && !content.starts_with('[');
}

DagSigns signs_in_text(std::string_view bytes) {
  DecodedText decoded = decode_file(bytes);
  if (!decoded.fault.empty()) {
    // A DAG that cannot be decoded must be reported, not passed over. Its keys are ASCII in any encoding.
    decoded.text = bytes;
    std::erase_if(decoded.text, [](unsigned char byte) { return byte == 0 || byte >= 0x80; });
  }
  const std::string_view text = decoded.text;
  std::string_view rest = text;
  std::string_view line = take_content_line(rest);
  const std::string_view first = trim(line);
  if (first.starts_with('{')) {
    return signs_in_braces(text.substr(static_cast<std::size_t>(first.data() - text.data())));
  }
  DagSigns signs;
  if (first.starts_with('[') || first.starts_with('-')) return signs;
  for (const std::size_t top = line.find_first_not_of(' '); !line.empty(); line = take_content_line(rest)) {
    const std::size_t colon = line.find(':');
    if (line.find_first_not_of(' ') > top || colon == std::string_view::npos) continue;
    const std::string_view key = bare_key(line.substr(0, colon));
    signs.add(key, key == "tasks" && opens_a_map(trim(line.substr(colon + 1)), rest));
  }
  return signs;
}

DagSigns signs_in_map(const DocNode& map) {
  DagSigns signs;
  for (std::size_t i = 0; i + 1 < map.children.size(); i += 2) {
    signs.add(map.children[i]->text, map.children[i + 1]->kind == DocKind::kMap);
  }
  return signs;
}

}  // namespace

bool is_passed_over_name(std::string_view name) {
  static const RE2 kPassedOver(
      R"(^[.#~]|^(node_modules|lost\+found)$|(?i:^copy of |\.sync-conflict-|conflicted copy|_conflict-\d{8}))"
      R"(|(~|[._](BACKUP|BASE|LOCAL|REMOTE)[._]\d+|\(\d+\)|(?i:\.(bak|orig|old)\d*| copy( \d+)?|[ (]copy( \d+)?\))))"
      R"((?i:\.(ya?ml|json))?$)",
      RE2::Latin1);
  return RE2::PartialMatch({name.data(), name.size()}, kPassedOver);
}

bool is_dag_file_name(std::string_view name) {
  const std::string lower = lowercase(name);
  return (lower.ends_with(".yaml") || lower.ends_with(".yml") || lower.ends_with(".json")) &&
         !is_passed_over_name(name);
}

bool looks_like_dag(std::string_view bytes) { return signs_in_text(bytes).enough(); }

bool is_dag_file(std::string_view bytes, std::string_view path, bool was_dag) {
  if (!was_dag && bytes.size() > kAlwaysParsedBytes && !looks_like_dag(bytes)) return false;
  ProblemList problems;
  const Document document = read_document(bytes, path, problems);
  if (document.root == nullptr) return was_dag || signs_in_text(bytes).tasks;
  if (document.root->kind != DocKind::kMap) return was_dag && document.root->is_scalar();
  const DagSigns signs = signs_in_map(*document.root);
  return signs.enough() || (was_dag && signs.any());
}

}  // namespace perdure

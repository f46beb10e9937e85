#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "engine/base/text.hpp"
#include "engine/expression/syntax.hpp"

namespace perdure {
namespace {

using ParsedSyntax = Result<SyntaxNode, SyntaxError>;

Result<const BuiltinFunction*, SyntaxError> builtin_named(std::string_view name, std::size_t offset) {
  std::vector<std::string_view> known;
  for (const BuiltinFunction& function : builtin_functions()) {
    if (function.name == name) return &function;
    known.push_back(function.name);
  }
  std::string advice = did_you_mean(name == "len" ? "length" : name, known);
  if (advice.empty()) advice = fmt::format("; the functions are {}", fmt::join(known, ", "));
  return SyntaxError{offset, fmt::format("there is no function \"{}\"{}", abbreviate(name, 60), advice)};
}

Result<void, SyntaxError> check_builtin_call(const SyntaxNode& call) {
  const BuiltinFunction& function = *call.function;
  const std::size_t count = call.operands.size();
  if (count < function.least_arguments || count > function.most_arguments) {
    return SyntaxError{call.begin, fmt::format("{0}() does not take {1}; write {0}({2})", function.name,
                                               count_of(count, "argument"), function.parameters)};
  }
  const SyntaxNode& last = call.operands.back();
  if (function.name == "matches" && last.kind == SyntaxNode::Kind::kLiteral && last.value.is_string()) {
    const auto regex = compile_matches_pattern(last.value.get_string());
    if (!regex) return SyntaxError{last.begin, regex.error().message};
  }
  return {};
}

// The literal that a word stands for in Python, YAML or JavaScript, or "".
std::string_view literal_meant_by(std::string_view word) {
  const std::string lower = lowercase(word);
  if (lower == "true") return "true";
  if (lower == "false") return "false";
  return lower == "null" || lower == "none" || lower == "nil" || lower == "undefined" ? "null" : "";
}

// Recursive descent, with one method for each level of precedence, from the loosest.
class ExpressionParser {
 public:
  explicit ExpressionParser(ExpressionScanner& scanner) : scanner_(scanner), start_(scanner.offset()) {}

  ParsedSyntax choice() {
    PERDURE_ASSIGN(SyntaxNode first, disjunction());
    if (scanner_.peek_word() != "if") return first;
    SyntaxNode node = around(Kind::kChoice, std::move(first));
    while (scanner_.take("if")) {
      PERDURE_TRY(add(node, disjunction()));
      if (!scanner_.take("else")) return scanner_.expected("\"else\"");
      PERDURE_TRY(add(node, disjunction()));
    }
    return node;
  }

 private:
  using Kind = SyntaxNode::Kind;
  using Rule = ParsedSyntax (ExpressionParser::*)();
  using Step = Result<void, SyntaxError>;
  using enum BinaryOperator;

  static SyntaxNode around(Kind kind, SyntaxNode first) {
    SyntaxNode node{kind, first.begin, first.end};
    node.operands.push_back(std::move(first));
    return node;
  }

  Step add(SyntaxNode& node, ParsedSyntax operand) {
    if (!operand) return operand.error();
    node.operands.push_back(*std::move(operand));
    node.end = scanner_.token_end();
    return {};
  }

  Step close(SyntaxNode& node, std::string_view bracket) {
    if (!scanner_.take(bracket)) return scanner_.expected(fmt::format("\"{}\"", bracket));
    node.end = scanner_.token_end();
    return {};
  }

  SyntaxNode literal(std::size_t begin, Json value) const {
    return {Kind::kLiteral, begin, scanner_.token_end(), std::move(value)};
  }

  ParsedSyntax nested(Rule rule) {
    if (depth_ == Limits::kNesting) {
      return SyntaxError{scanner_.offset(),
                         fmt::format("the expression is nested deeper than {} levels", depth_)};
    }
    ++depth_;
    ParsedSyntax node = (this->*rule)();
    --depth_;
    return node;
  }

  ParsedSyntax joined_by(std::string_view word, Kind kind, Rule operand) {
    PERDURE_ASSIGN(SyntaxNode first, (this->*operand)());
    if (scanner_.peek_word() != word) return first;
    SyntaxNode node = around(kind, std::move(first));
    while (scanner_.take(word)) PERDURE_TRY(add(node, (this->*operand)()));
    return node;
  }

  std::optional<BinaryOperator> take_operator(std::initializer_list<BinaryOperator> operators) {
    for (const BinaryOperator op : operators) {
      ExpressionScanner ahead = scanner_;
      if (op == kNotIn ? ahead.take("not") && ahead.take("in") : ahead.take(name_of(op))) {
        scanner_ = ahead;
        return op;
      }
    }
    return std::nullopt;
  }

  ParsedSyntax chain(std::initializer_list<BinaryOperator> operators, Rule operand) {
    PERDURE_ASSIGN(SyntaxNode first, (this->*operand)());
    std::optional<BinaryOperator> op = take_operator(operators);
    if (!op) return first;
    SyntaxNode node = around(Kind::kChain, std::move(first));
    for (; op; op = take_operator(operators)) {
      if (*op < kAdd && node.operands.size() > 1) {
        return SyntaxError{node.begin, "comparisons do not chain; write a < b and b < c"};
      }
      PERDURE_TRY(add(node, (this->*operand)()));
      node.operands.back().op = *op;
    }
    return node;
  }

  ParsedSyntax prefixed(std::string_view prefix, Kind kind, Rule again, Rule otherwise) {
    SyntaxNode node{kind, scanner_.offset()};
    if (!scanner_.take(prefix)) return (this->*otherwise)();
    PERDURE_TRY(add(node, nested(again)));
    return node;
  }

  ParsedSyntax disjunction() { return joined_by("or", Kind::kOr, &ExpressionParser::conjunction); }
  ParsedSyntax conjunction() { return joined_by("and", Kind::kAnd, &ExpressionParser::negation); }
  ParsedSyntax negation() {
    return prefixed("not", Kind::kNot, &ExpressionParser::negation, &ExpressionParser::comparison);
  }
  ParsedSyntax comparison() {
    return chain({kEqual, kNotEqual, kLessOrEqual, kLess, kGreaterOrEqual, kGreater, kIn, kNotIn},
                 &ExpressionParser::sum);
  }
  ParsedSyntax sum() { return chain({kAdd, kSubtract}, &ExpressionParser::product); }
  ParsedSyntax product() { return chain({kMultiply, kDivide, kRemainder}, &ExpressionParser::negative); }
  ParsedSyntax negative() {
    if (at_negative_number()) return path();
    return prefixed("-", Kind::kNegate, &ExpressionParser::negative, &ExpressionParser::path);
  }

  bool at_negative_number() const {
    const std::string_view rest = scanner_.rest();
    return rest.starts_with('-') && rest.substr(1, 1).find_first_of("0123456789") == 0;
  }

  bool at_step() const { return scanner_.rest().starts_with('.') || scanner_.rest().starts_with('['); }

  ParsedSyntax path() {
    PERDURE_ASSIGN(SyntaxNode base, primary());
    if (!at_step()) return base;
    SyntaxNode node = around(Kind::kPath, std::move(base));
    while (at_step()) PERDURE_TRY(add(node, step(&ExpressionScanner::take_key)));
    return node;
  }

  Step check_length() const {
    if (scanner_.offset() - start_ < Limits::kExpressionBytes) return {};
    return SyntaxError{start_, "the expression is longer than 1 MiB; move its data to params or a file"};
  }

  ParsedSyntax step(std::string_view (ExpressionScanner::*take_name)()) {
    PERDURE_TRY(check_length());
    if (scanner_.take("[")) {
      PERDURE_ASSIGN(SyntaxNode index, nested(&ExpressionParser::choice));
      // The bracket belongs to the step, but not to the text that a message about the index quotes.
      if (index.kind != Kind::kLiteral) index = around(Kind::kChain, std::move(index));
      PERDURE_TRY(close(index, "]"));
      return index;
    }
    scanner_.take(".");
    const std::size_t begin = scanner_.offset();
    const std::string_view name = (scanner_.*take_name)();
    if (name.empty()) return scanner_.expected("a name after the dot, or an index such as [0]");
    if (scanner_.rest().starts_with('(')) {
      return SyntaxError{begin, "there are no methods; call a function, as in lower(x) for x.lower()"};
    }
    return literal(begin, Json(name));
  }

  ParsedSyntax primary() {
    PERDURE_TRY(check_length());
    const std::size_t begin = scanner_.offset();
    if (scanner_.at_string() || scanner_.at_number() || at_negative_number()) {
      PERDURE_ASSIGN(Json value, scanner_.at_string() ? scanner_.take_string() : scanner_.take_number());
      return literal(begin, std::move(value));
    }
    if (scanner_.take("(")) {
      // A chain of one, so that the brackets are part of a node's text.
      SyntaxNode group{Kind::kChain, begin};
      PERDURE_TRY(add(group, nested(&ExpressionParser::choice)));
      PERDURE_TRY(close(group, ")"));
      return group;
    }
    if (scanner_.take("[")) return items({Kind::kList, begin}, "]");
    if (scanner_.take("{{")) return SyntaxError{begin, "this is an expression already; leave out the {{ }}"};
    if (scanner_.take("{")) return map(begin);
    return word();
  }

  ParsedSyntax items(SyntaxNode node, std::string_view bracket) {
    while (!scanner_.rest().starts_with(bracket)) {
      PERDURE_TRY(add(node, nested(&ExpressionParser::choice)));
      if (!scanner_.take(",")) break;
    }
    PERDURE_TRY(close(node, bracket));
    return node;
  }

  ParsedSyntax map_key() {
    if (scanner_.at_string()) return primary();
    const std::size_t begin = scanner_.offset();
    const std::string_view name = scanner_.take_key();
    if (name.empty()) return scanner_.expected("a key");
    return literal(begin, Json(name));
  }

  ParsedSyntax map(std::size_t begin) {
    SyntaxNode node{Kind::kMap, begin};
    std::set<std::string> keys;
    while (!scanner_.rest().starts_with('}')) {
      PERDURE_TRY(add(node, map_key()));
      if (const SyntaxNode& key = node.operands.back(); !keys.insert(json_to_text(key.value)).second) {
        return SyntaxError{key.begin,
                           fmt::format("the key {} appears twice", abbreviate(to_json(key.value), 60))};
      }
      PERDURE_TRY(close(node, ":"));
      PERDURE_TRY(add(node, nested(&ExpressionParser::choice)));
      if (!scanner_.take(",")) break;
    }
    PERDURE_TRY(close(node, "}"));
    return node;
  }

  ParsedSyntax word() {
    constexpr auto kReserved = names("", "and", "or", "not", "in", "if", "else");
    const std::size_t begin = scanner_.offset();
    const std::string_view name = scanner_.peek_word();
    if (std::ranges::find(kReserved, name) != kReserved.end()) return scanner_.expected("a value");
    scanner_.take(name);
    if (const std::string_view meant = literal_meant_by(name); !meant.empty()) {
      if (meant != name)
        return SyntaxError{begin, fmt::format(R"(write "{}" in place of "{}")", meant, name)};
      return literal(begin, name == "null" ? Json() : Json(name == "true"));
    }
    if (name == "secrets") {
      return SyntaxError{begin,
                         "a secret must stand alone, as {{ secrets.NAME }}, because a value computed from it "
                         "could not be masked"};
    }
    if (name == "tasks") return task_field(begin);
    if (!scanner_.take("(")) return SyntaxNode{Kind::kName, begin, scanner_.token_end(), Json(name)};
    PERDURE_ASSIGN(const BuiltinFunction* function, builtin_named(name, begin));
    PERDURE_ASSIGN(SyntaxNode call, items({.kind = Kind::kCall, .begin = begin, .function = function}, ")"));
    PERDURE_TRY(check_builtin_call(call));
    return call;
  }

  // Both are constant, so that what a task reads is known before it runs.
  ParsedSyntax task_field(std::size_t begin) {
    const SyntaxError incomplete{begin, "name a task and one of its fields, as in tasks.fetch.output"};
    SyntaxNode node{Kind::kTaskField, begin};
    for (const auto take_name : {&ExpressionScanner::take_task_id, &ExpressionScanner::take_key}) {
      if (!at_step()) return incomplete;
      PERDURE_TRY(add(node, step(take_name)));
      const SyntaxNode& name = node.operands.back();
      if (name.kind != Kind::kLiteral || !name.value.is_string()) return incomplete;
    }
    return node;
  }

  ExpressionScanner& scanner_;
  std::size_t start_;
  std::size_t depth_ = 0;
};

}  // namespace

Result<SyntaxNode, SyntaxError> parse_syntax(ExpressionScanner& scanner) {
  return ExpressionParser(scanner).choice();
}

}  // namespace perdure

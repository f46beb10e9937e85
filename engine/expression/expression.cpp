#include "engine/expression/expression.hpp"

#include <span>

#include "engine/base/masked_text.hpp"
#include "engine/expression/syntax.hpp"

namespace perdure {
namespace {

void collect_references(const SyntaxNode& node, bool optional, std::vector<Reference>& found) {
  using Kind = SyntaxNode::Kind;
  const bool is_path = node.kind == Kind::kPath;
  const SyntaxNode& base = is_path ? node.operands[0] : node;
  std::span<const SyntaxNode> rest = node.operands;
  if (base.kind == Kind::kName || base.kind == Kind::kTaskField) {
    Reference reference{
        {base.kind == Kind::kName ? json_to_text(base.value) : "tasks"}, base.begin, optional};
    for (const SyntaxNode& name : base.operands) reference.path.push_back(json_to_text(name.value));
    rest = rest.subspan(is_path ? 1 : rest.size());
    for (const SyntaxNode& step : rest) {
      if (step.kind != Kind::kLiteral) break;
      reference.path.push_back(json_to_text(step.value));
    }
    found.push_back(std::move(reference));
  }
  const bool is_default = node.kind == Kind::kCall && node.function->call == nullptr;
  for (const SyntaxNode& operand : rest) {
    collect_references(operand, optional || (is_default && &operand != &rest.back()), found);
  }
}

Error error_of_fault(const ValueFault& fault) {
  if (fault.masked_variable.empty()) return {errors::kExpression, fault.message};
  return masked_secret_error(fault.message, fault.masked_variable);
}

}  // namespace

struct Expression::Parsed {
  Node root;
  std::string source;
};

Expression Expression::from_tree(Node root, std::string_view source) {
  std::string own_text(source.substr(root.begin, root.end - root.begin));
  Expression expression;
  expression.parsed_ = std::make_shared<const Parsed>(Parsed{std::move(root), std::move(own_text)});
  return expression;
}

Result<Expression, SyntaxError> Expression::parse(std::string_view source) {
  ExpressionScanner scanner(source, 0);
  PERDURE_ASSIGN(Node root, parse_syntax(scanner));
  if (!scanner.rest().empty()) return scanner.expected("an operator or the end");
  return from_tree(std::move(root), source);
}

Result<Expression, SyntaxError> Expression::parse_hole(std::string_view source, std::size_t& offset) {
  ExpressionScanner scanner(source, offset);
  PERDURE_ASSIGN(Node root, parse_syntax(scanner));
  if (!scanner.take("}}")) return scanner.expected("\"}}\"");
  offset = scanner.token_end();
  return from_tree(std::move(root), source);
}

Result<Json> Expression::evaluate(const Scope& scope) const {
  auto value = evaluate_syntax(parsed_->root, parsed_->source, scope);
  if (!value) return error_of_fault(value.error());
  return *std::move(value);
}

Result<bool> Expression::test(const Scope& scope) const {
  const auto truth = test_syntax(parsed_->root, parsed_->source, scope);
  if (!truth) return error_of_fault(truth.error());
  return *truth;
}

const std::string& Expression::source() const { return parsed_->source; }

std::vector<Reference> Expression::references() const {
  std::vector<Reference> found;
  collect_references(parsed_->root, false, found);
  return found;
}

bool Expression::writes_json() const {
  return parsed_->root.kind == Node::Kind::kCall && parsed_->root.function->name == "json";
}

}  // namespace perdure

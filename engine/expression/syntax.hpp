#pragma once

// The tree of an expression. A run of operators or path steps is one node, so that only brackets and
// prefixes, which the parser bounds, make the tree deep.

#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/expression/expression.hpp"
#include "engine/expression/functions.hpp"
#include "engine/expression/operators.hpp"
#include "engine/expression/scanner.hpp"

namespace perdure {

struct Expression::Node {
  enum class Kind : std::uint8_t {
    kLiteral,    // `value`.
    kName,       // `value` is the name.
    kTaskField,  // Two literals: the task and the field.
    kPath,       // A base, then keys or indexes. A step's `end` is past its bracket.
    kList,       // Items.
    kMap,        // A literal key, its value, and so on.
    kCall,       // The arguments of `function`.
    kNegate,     // One operand.
    kNot,        // One operand.
    kAnd,        // Conditions.
    kOr,         // Conditions.
    kChain,      // Operands from left to right, each but the first with its `op`.
    kChoice,     // A value, its condition, and so on; then the value if none holds.
  };

  Kind kind = Kind::kLiteral;
  std::size_t begin = 0;  // Bytes into the text that was parsed.
  std::size_t end = 0;
  Json value;
  std::vector<Node> operands;
  const BuiltinFunction* function = nullptr;
  BinaryOperator op = BinaryOperator::kAdd;
};

using SyntaxNode = Expression::Node;

// Reads the longest expression, and leaves the scanner after it.
Result<SyntaxNode, SyntaxError> parse_syntax(ExpressionScanner& scanner);

// `source` is the text of `root` alone. A fault's message says where.
Computed<Json> evaluate_syntax(const SyntaxNode& root, std::string_view source, const Scope& scope);
Computed<bool> test_syntax(const SyntaxNode& root, std::string_view source, const Scope& scope);

}  // namespace perdure

#include "engine/schema/schema.hpp"

#include "engine/schema/node.hpp"

namespace perdure {

struct Schema::Compiled {
  Json source;
  std::deque<SchemaNode> nodes;
};

Result<Schema, SchemaError> Schema::compile(const Json& schema) {
  auto compiled = std::make_shared<Compiled>();
  compiled->source = schema;
  PERDURE_TRY(compile_schema_nodes(compiled->source, compiled->nodes));
  Schema result;
  result.compiled_ = std::move(compiled);
  return result;
}

std::vector<std::string> Schema::check(const Json& value) const {
  if (compiled_ == nullptr) return {};
  return check_schema_node(compiled_->nodes.front(), value);
}

}  // namespace perdure

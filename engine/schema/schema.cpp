#include "engine/schema/schema.hpp"

#include <charconv>
#include <span>

#include "engine/schema/node.hpp"

namespace perdure {
namespace {

// Removes the deepest member of a map that the path goes through.
bool drop_member(Json& value, std::span<const std::string> path) {
  if (path.empty()) return false;
  if (JsonObject* map = value.if_object()) {
    Json* member = map->if_contains(path.front());
    return member != nullptr && (drop_member(*member, path.subspan(1)) || map->erase(path.front()) > 0);
  }
  std::size_t index = 0;
  std::from_chars(path.front().data(), path.front().data() + path.front().size(), index);
  Json* item = value.is_array() ? value.get_array().if_contains(index) : nullptr;
  return item != nullptr && drop_member(*item, path.subspan(1));
}

}  // namespace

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

Schema Schema::compile_what_is_known(Json schema) {
  constexpr int kMostFaults = 64;
  for (int faults = 0; faults < kMostFaults; ++faults) {
    auto compiled = compile(schema);
    if (compiled) return *std::move(compiled);
    if (!drop_member(schema, compiled.error().path)) break;
  }
  return {};
}

std::vector<std::string> Schema::check(const Json& value) const {
  if (compiled_ == nullptr) return {};
  return check_schema_node(compiled_->nodes.front(), value);
}

}  // namespace perdure

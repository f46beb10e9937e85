#include "engine/schema/schema.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "engine/schema/node.hpp"

namespace perdure {
namespace {

// Whether to leave one of its checks out could make the schema refuse more.
bool can_tighten(const Json& schema) {
  const std::string text = to_json(schema);
  return std::ranges::any_of(
      std::array{R"("oneOf":)", R"("not":)", R"("if":)", R"("patternProperties":)", R"("maxContains":)"},
      [&](const char* keyword) { return text.find(keyword) != std::string::npos; });
}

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
    const SchemaError& fault = compiled.error();
    const bool is_annotation = fault.message.find("is not a schema keyword") != std::string::npos;
    if ((!is_annotation && can_tighten(schema)) || !drop_member(schema, fault.path)) break;
  }
  return {};
}

std::vector<std::string> Schema::check(const Json& value) const {
  if (compiled_ == nullptr) return {};
  return check_schema_node(compiled_->nodes.front(), value);
}

}  // namespace perdure

#include "engine/dag/schema_field.hpp"

#include <fmt/core.h>

namespace perdure {
namespace {

// The deepest field on the path that exists.
DocField field_on_schema_path(DocField field, const std::vector<std::string>& path) {
  for (const std::string& step : path) {
    if (field.node().is_scalar()) break;
    const bool list = field.is(DocKind::kList);
    const std::vector<DocField> children = list ? field.items() : field.members();
    std::size_t index = 0;
    while (index < children.size() && step != (list ? std::to_string(index) : children[index].name()))
      ++index;
    if (index == children.size()) break;
    field = children[index];
  }
  return field;
}

}  // namespace

Schema read_schema(const DocField& field) {
  Result<Schema, SchemaError> schema = Schema::compile(field.value());
  if (schema) return *std::move(schema);
  field.problems().error(
      field_on_schema_path(field, schema.error().path).key_offset(),
      fmt::format(R"({}: in "{}", {})", field.owner(), field.name(), schema.error().message));
  return {};
}

}  // namespace perdure

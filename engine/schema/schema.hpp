#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/base/json.hpp"

namespace perdure {

struct SchemaError {
  std::vector<std::string> path;  // Keys and list indexes, from the schema's root to the fault.
  std::string message;
};

// A compiled subset of JSON Schema 2020-12. Immutable and cheap to copy. A default one accepts everything.
class Schema {
 public:
  // A validation keyword outside the subset is refused, never ignored.
  static Result<Schema, SchemaError> compile(const Json& schema);
  // For a schema that is not the user's to mend: the keywords that compile() would refuse are left out.
  static Schema compile_what_is_known(Json schema);

  // What is wrong with the value, in words that a model can act on, such as
  // `amount: expected a number, got the string "ten"`. Empty if it is valid. Work and output are bounded.
  std::vector<std::string> check(const Json& value) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace perdure

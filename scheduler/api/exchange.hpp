#pragma once

#include <fmt/format.h>

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/base/json.hpp"
#include "engine/base/names.hpp"
#include "scheduler/api/reply.hpp"
#include "scheduler/services/role.hpp"

namespace perdure {

Result<JsonObject> parse_request_body(std::string_view text);

// A request's inputs, from its query or its JSON body. A handler takes those it knows and then calls
// finish(), which refuses a wrong type and any name that was not taken.
class Inputs {
 public:
  Inputs() = default;
  explicit Inputs(JsonObject values) : values_(std::move(values)) {}
  static Result<Inputs> of(const ApiRequest& request);

  std::optional<std::string> text(std::string_view name);
  bool flag(std::string_view name);
  std::optional<std::uint32_t> number(std::string_view name);
  // A list, or in a query a comma-separated one.
  std::optional<std::vector<std::string>> texts(std::string_view name);
  // The same, but a body too may have them comma-separated.
  std::optional<std::vector<std::string>> words(std::string_view name);
  std::optional<JsonObject> object(std::string_view name);
  std::vector<Inputs> objects(std::string_view name);
  std::optional<Json> any(std::string_view name);
  // For the one kind of input whose null is a value, and does not count as absent.
  std::optional<Json> any_or_null(std::string_view name);
  template <class Enum>
  std::optional<Enum> choice(std::string_view name) {
    const std::optional<std::string> given = text(name);
    const std::optional<Enum> chosen = given ? from_name<Enum>(*given) : std::nullopt;
    if (given && !chosen) refuse(name, fmt::format("one of {}", fmt::join(names_of(Enum{}), ", ")));
    return chosen;
  }
  // For an input that may be a flag or something else.
  bool is_boolean(std::string_view name);

  Result<void> finish() const;

 private:
  Json* take(std::string_view name);
  std::nullopt_t refuse(std::string_view name, std::string_view wanted);

  JsonObject values_;
  bool from_query_ = false;
  std::set<std::string_view> known_;
  std::string fault_;
};

// One request on its way to being answered.
struct Exchange {
  Reply reply;
  std::string caller;
  Roles roles{Role::kViewer};
  bool has_token = false;  // Then the caller is the token's name.
  // False in a process that goes straight to PostgreSQL, which serves only itself and may be anybody's.
  bool is_on_own_store = true;
  std::vector<std::string> ids;  // What stood for the route's {placeholders}.
  Inputs inputs;
};

}  // namespace perdure

#pragma once

// What a task or a tool waits for, as its file says.

#include <optional>
#include <string>
#include <variant>

#include "engine/expression/template.hpp"

namespace perdure {

struct SleepDef {
  Template length;  // Renders to a duration or a time.
};

struct SignalDef {
  Template name;
  Template key;  // No parts if it has none.
};

struct QuestionDef {
  Template text;
  Json schema;  // Null for an answer that is text.
};

struct ChildDef {
  std::string dag;
  std::optional<ValueTemplate> params;  // Without them, a tool passes its arguments on.
};

struct WaitDef {
  std::variant<SleepDef, SignalDef, QuestionDef, ChildDef> what;
  std::optional<Template> timeout;  // Renders to a duration.
  bool skips_on_timeout = false;
  bool is_callback = false;  // A request goes first, and the signal is its result.

  bool acts() const { return is_callback || std::holds_alternative<ChildDef>(what); }
};

}  // namespace perdure

#pragma once

#include "engine/dag/section.hpp"
#include "engine/dag/template_reader.hpp"

namespace perdure {

// Takes `check` and `undo`, which apply only where there is an effect. `server` is the command or URL of the
// MCP server whose tool this is, or null.
Remedies read_remedies(DocSection& section, const TemplateReader& templates, bool applies,
                       std::string_view where, const TargetDef* server = nullptr);

// A check by the user's own code, which prints {"ran": true, "result": TEXT} or {"ran": false}.
std::shared_ptr<const CheckDef> check_by_own_code(TargetDef target);

}  // namespace perdure

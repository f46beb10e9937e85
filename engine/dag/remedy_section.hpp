#pragma once

#include "engine/dag/section.hpp"
#include "engine/dag/template_reader.hpp"

namespace perdure {

// Takes `check` and `undo`, which apply only where there is an effect. `server` is the command or URL of the
// MCP server whose tool this is, or null.
Remedies read_remedies(DocSection& section, const TemplateReader& templates, bool applies,
                       std::string_view where, const TargetDef* server = nullptr);

// The names of a program's callables are the tool's, with one of these after it.
inline constexpr std::string_view kCheckOfTool = "/check";
inline constexpr std::string_view kUndoOfTool = "/undo";
inline constexpr std::string_view kCheckOfUndo = "/undo/check";

// The same for a program's tool, whose document only says what it has: `check: true`, and `undo: keep` or
// `undo: {check: BOOLEAN, approval: BOOLEAN}`.
Remedies read_remedies_in_code(DocSection& section, std::string_view tool, bool applies,
                               std::string_view where);

// A check by the user's own code, which prints {"ran": true, "result": TEXT} or {"ran": false}.
std::shared_ptr<const CheckDef> check_by_own_code(TargetDef target);

}  // namespace perdure

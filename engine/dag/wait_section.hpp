#pragma once

// `sleep`, `wait_for`, `ask` and `dag`, as tasks and tools share them.

#include "engine/dag/section.hpp"
#include "engine/dag/template_reader.hpp"

namespace perdure {

enum class WaitOwner : std::uint8_t { kTask, kTool };

bool is_wait_key(std::string_view key);

// The `wait_for` of a task or a tool that also has a request. It must be taken before the section is asked
// for its one kind of work.
std::optional<DocField> take_callback(const DocField& entry, DocSection& section);

// `field` is one of those four keys, and `section` the task or tool that has it.
WaitDef read_wait(const DocField& field, DocSection& section, TemplateReader& templates, WaitOwner owner);
WaitDef read_callback(const DocField& field, TemplateReader& templates);

// 1 to Limits::kApprovers names. Null gives none.
std::vector<std::string> read_approvers(const DocField& field);

}  // namespace perdure

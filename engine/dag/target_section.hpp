#pragma once

// `command`, `shell` and `http`, and their parts, as tasks, tools and models share them.

#include "engine/dag/section.hpp"
#include "engine/dag/template_reader.hpp"

namespace perdure {

// `field` is the `command`, `shell` or `http` key.
TargetDef read_target(const DocField& field, TemplateReader& templates);

// It may stand in the request or beside it. `http` is null where there is no request.
void read_success_status(DocSection& section, HttpDef* http);

// A callback's request cannot be a read, which would be sent again after each restart.
std::optional<ToolEffect> read_effect(const DocField& field, bool is_callback);

// Nothing for `never`.
std::optional<Expression> read_approval(const DocField& field, TemplateReader& templates);

Template read_env_variable(const DocField& variable, TemplateReader& templates);
NamedTemplates read_env(const DocField& field, TemplateReader& templates);
NamedTemplates read_headers(const DocField& field, TemplateReader& templates);
Template read_url(const DocField& field, TemplateReader& templates);

}  // namespace perdure

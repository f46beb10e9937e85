#pragma once

// `command`, `shell` and `http`, and their parts, as tasks, tools and models share them.

#include "engine/dag/section.hpp"
#include "engine/dag/template_reader.hpp"

namespace perdure {

// `field` is the `command`, `shell` or `http` key.
TargetDef read_target(const DocField& field, TemplateReader& templates);

Template read_env_variable(const DocField& variable, TemplateReader& templates);
NamedTemplates read_env(const DocField& field, TemplateReader& templates);
NamedTemplates read_headers(const DocField& field, TemplateReader& templates);
Template read_url(const DocField& field, TemplateReader& templates);

}  // namespace perdure

#pragma once

// Fills the templates of commands and requests so that data stays data: one argument each, percent-encoded
// inside a URL, never a new line in a header. Errors are errors::kExpression or errors::kPayloadTooLarge.

#include "engine/calls/target.hpp"
#include "engine/dag/definition.hpp"

namespace perdure {

// `arguments` are a tool call's, or null for a task. Unless the definition gives its own input or body, they
// become the process's standard input, the body of the request, or the query of a GET, HEAD or DELETE.
Result<Target> render_target(const TargetDef& definition, const Scope& scope, const Json* arguments);

// A template at the very start supplies the scheme and host, and is taken as it is.
Result<Pieces> render_url(const Template& url, const Scope& scope);
Result<std::vector<NamedPieces>> render_headers(const NamedTemplates& headers, const Scope& scope);

// For people and for comparison, with each secret shown as {{ secrets.NAME }}.
std::string show(const Pieces& pieces);
// {"command": [...], "env": {...}, "stdin": ...} or {"method", "url", "headers", "body"}, less what is empty.
Json show(const Target& target);

}  // namespace perdure

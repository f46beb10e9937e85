#pragma once

#include <vector>

#include "engine/dag/template_reader.hpp"

namespace perdure {

std::vector<AttachmentDef> read_attachments(const DocField& field, TemplateReader& templates);

}  // namespace perdure

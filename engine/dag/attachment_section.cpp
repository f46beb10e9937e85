#include "engine/dag/attachment_section.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/dag/target_section.hpp"

namespace perdure {
namespace {

PathAttachment attachment_at(const DocField& field, Template path) {
  if (path.parts.empty()) {
    if (field.is(DocKind::kString) && field.node().text.empty()) field.error("has an empty path");
    return {};
  }
  auto* start = std::get_if<std::string>(&path.parts.front());
  if (start != nullptr && path.parts.size() == 1) return {*start};
  const std::size_t slash = start != nullptr ? start->rfind('/') : std::string::npos;
  if (slash == std::string::npos) {
    field.error(R"(must name the folder that the path has to stay in, like "invoices/{{ params.name }}")");
    return {};
  }
  std::string folder = start->substr(0, slash + 1);
  start->erase(0, slash + 1);
  return {std::move(folder), std::move(path)};
}

AttachmentDef read_attachment_map(const DocField& field, TemplateReader& templates) {
  AttachmentDef attachment;
  DocSection section(field);
  const auto place = section.require_one_of(names("path", "url"));
  const bool is_url = place && place->name() == "url";
  if (place && !is_url) attachment = attachment_at(*place, templates.text(*place, SecretUse::kRefused));
  if (is_url) attachment = HttpDef{"GET", read_url(*place, templates)};
  if (const auto headers = section.take_if(is_url, "headers", R"(attachments with a "url")"))
    std::get<HttpDef>(attachment).headers = read_headers(*headers, templates);
  section.finish();
  return attachment;
}

// The file says which kind it is, so no value can turn a path into a URL, or text into a path.
AttachmentDef read_attachment(const DocField& field, TemplateReader& templates) {
  if (field.is(DocKind::kMap)) return read_attachment_map(field, templates);
  const std::string written = lowercase(field.node().text);
  if (written.starts_with("http://") || written.starts_with("https://"))
    return HttpDef{"GET", read_url(field, templates)};
  Template text = templates.text(field, SecretUse::kRefused);
  const Expression* value = text.sole_expression();
  if (value == nullptr) return attachment_at(field, std::move(text));
  return ValueAttachment{*value, std::ranges::any_of(value->references(), [](const Reference& read) {
                           return read.path.front() == "tasks";
                         })};
}

}  // namespace

std::vector<AttachmentDef> read_attachments(const DocField& field, TemplateReader& templates) {
  const std::vector<DocField> items = field.is(DocKind::kMap) ? std::vector{field} : field.one_or_more();
  if (items.size() > Limits::kAttachments) {
    field.error_at_key(fmt::format("has {} entries; the most is {}", items.size(), Limits::kAttachments));
    return {};
  }
  std::vector<AttachmentDef> attachments;
  attachments.reserve(items.size());
  for (const DocField& item : items) attachments.push_back(read_attachment(item, templates));
  return attachments;
}

}  // namespace perdure

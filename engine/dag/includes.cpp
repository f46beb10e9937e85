#include "engine/dag/includes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace perdure {
namespace {

std::string path_beside(const std::string& file, std::string_view relative) {
  return (std::filesystem::path(file).parent_path() / relative).lexically_normal().string();
}

}  // namespace

std::string folder_of_file(std::string_view path) {
  return std::filesystem::path(path).parent_path().string();
}

SharedSections SharedSections::take_from(DocSection& top) {
  return {top.take("models"), top.take("tools"), top.take("agents"), top.take("budgets")};
}

DagInputs::DagInputs(std::string_view bytes, const std::string& path, const std::string& shown_path,
                     ProblemList& problems)
    : problems_(problems), bytes_(bytes.size()) {
  files_.push_back({path, shown_path, 0, read_document(bytes, path, problems)});
  chain_.push_back(&files_.back());
}

DagInputs::DagInputs(const DagSource& source, ProblemList& problems) : problems_(problems) {
  files_.push_back({source.path, source.path, 0, {source.document}});
  // The note of what came from which file adds to what the files held.
  files_.back().document.most_values += Limits::kDocumentValues / 2;
  read_json_document(files_.back().document, problems);
}

void DagInputs::include(const DocField& field, const IncludeReader& read) {
  if (field.is(DocKind::kMap)) {
    field.wrong_kind("a path or a list of paths");
    complete_ = false;
    return;
  }
  for (const DocField& item : field.one_or_more()) {
    if (over_limit_ || !include_one(item, read)) complete_ = false;
  }
}

bool DagInputs::include_one(const DocField& item, const IncludeReader& read) {
  const auto refuse = [&](std::string_view predicate) {
    item.error(predicate);
    return false;
  };
  const std::optional<std::string_view> written = item.text();
  if (!written) return false;
  if (written->empty() || written->find('\0') != std::string_view::npos)
    return refuse("must be a file's path");
  if (!read) return refuse("cannot be used here, because this DAG is not read from a folder");

  DagInputFile file{path_beside(chain_.back()->path, *written),
                    path_beside(chain_.back()->shown_path, *written)};
  if (auto link = std::ranges::find(chain_, file.path, &DagInputFile::path); link != chain_.end()) {
    std::string cycle;
    for (; link != chain_.end(); ++link) cycle += (*link)->shown_path + " -> ";
    return refuse(fmt::format("makes a cycle: {}{}", cycle, file.shown_path));
  }
  if (std::ranges::find(tried_, file.path) != tried_.end()) return true;
  if (chain_.size() > kDeepest) return refuse(fmt::format("nests includes deeper than {} levels", kDeepest));
  if (tried_.size() == kMostIncluded) {
    over_limit_ = true;
    return refuse(fmt::format("takes the DAG past {} included files", kMostIncluded));
  }
  tried_.push_back(file.path);
  return read_included(item, std::move(file), read);
}

bool DagInputs::read_included(const DocField& item, DagInputFile file, const IncludeReader& read) {
  const Result<std::string> bytes = read(file.path);
  if (!bytes) {
    item.error(fmt::format("is wrong: {}", bytes.error().message));
    return false;
  }
  bytes_ += bytes->size();
  if (bytes_ > Limits::kFileBytes) {
    over_limit_ = true;
    item.error(fmt::format("takes the DAG past {} MiB, the most for a file and its includes together",
                           Limits::kFileBytes / Limits::kMiB));
    return false;
  }
  const DagInputFile& before = files_.back();
  file.base = before.base + before.document.text.size() + 1;
  file.document = read_document_after(before.document.size, file.base, *bytes, file.path, problems_);
  DagInputFile& added = files_.emplace_back(std::move(file));
  over_limit_ = added.document.is_too_large();
  if (added.document.root == nullptr) return false;

  added.stored = expand_node(*added.document.root);
  const DocField root(*added.document.root, added.stored, problems_);
  if (!root.is(DocKind::kMap)) {
    root.wrong_kind(R"(a map of "models", "tools", "agents" and "budgets")");
    return false;
  }
  if (added.document.root->member("tasks") != nullptr) {
    item.error(fmt::format(
        "names {}, which has tasks; an included file holds only models, tools, agents and budgets",
        added.shown_path));
    return false;
  }
  DocSection top(root);
  top.ignore_keys_starting(kIgnoredKeyPrefix);
  added.sections = SharedSections::take_from(top);
  const std::optional<DocField> further = top.take("include");
  top.finish();
  chain_.push_back(&added);
  if (further) include(*further, read);
  chain_.pop_back();
  return true;
}

std::vector<Problem> DagInputs::located_problems() const {
  std::vector<ProblemList::File> texts;
  texts.reserve(files_.size());
  for (const DagInputFile& file : files_) texts.push_back({file.shown_path, file.document.text, file.base});
  return problems_.located(texts);
}

}  // namespace perdure

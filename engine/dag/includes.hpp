#pragma once

#include <deque>
#include <string>
#include <vector>

#include "engine/dag/compile.hpp"
#include "engine/dag/section.hpp"

namespace perdure {

std::string folder_of_file(std::string_view path);

// The keys that an included file shares with a DAG file.
struct SharedSections {
  std::optional<DocField> models;
  std::optional<DocField> tools;
  std::optional<DocField> agents;
  std::optional<DocField> budgets;

  static SharedSections take_from(DocSection& top);
};

// A DAG file, or one that it includes. Its offsets follow on from those of the file that was read before it.
struct DagInputFile {
  std::string path;  // Absolute.
  std::string shown_path;
  std::size_t base = 0;  // The offset of its first byte.
  Document document;
  Json stored;  // What its DocFields point into.
  SharedSections sections;
};

// A DAG file and every file that it includes, directly or not. Together they have the size limits of one.
class DagInputs {
 public:
  static constexpr std::size_t kDeepest = 16;
  static constexpr std::size_t kMostIncluded = 1000;

  // Reads the DAG file.
  DagInputs(std::string_view bytes, const std::string& path, const std::string& shown_path,
            ProblemList& problems);
  // Reads a stored document, which has what it included within it.
  DagInputs(const DagSource& source, ProblemList& problems);

  // Reads the files that the DAG file's `include` names.
  void include(const DocField& field, const IncludeReader& read);

  // The DAG file comes first.
  std::deque<DagInputFile>& files() { return files_; }
  const std::vector<std::string>& tried() const { return tried_; }
  // False if a file could not be read, so that names may be missing.
  bool complete() const { return complete_; }
  std::vector<Problem> located_problems() const;

 private:
  bool include_one(const DocField& item, const IncludeReader& read);
  bool read_included(const DocField& item, DagInputFile file, const IncludeReader& read);

  ProblemList& problems_;
  std::deque<DagInputFile> files_;
  std::vector<const DagInputFile*> chain_;  // From the DAG file to the one whose includes are being read.
  std::vector<std::string> tried_;
  std::size_t bytes_ = 0;
  bool complete_ = true;
  bool over_limit_ = false;
};

}  // namespace perdure

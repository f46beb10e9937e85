#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "engine/dag/compile.hpp"

namespace perdure {

class FolderObserver;

struct ScannedFile {
  std::string path;  // Absolute.
  CompiledDag compiled;
};

struct FolderChange {
  std::vector<ScannedFile> changed;  // New or edited DAG files, valid or not, in the order of their paths.
  std::vector<std::string> removed;  // Gone, or no longer DAG files.
  std::string fault;                 // Why the folder could not be read. Then nothing counts as removed.
  // Why a file or an inner folder cannot be read, once for each. DAGs in them are not removed.
  std::vector<std::string> unreadable;
};

// Finds the DAG files under a folder, and passes other files over. One thread at a time uses it.
class FolderScanner {
 public:
  // `known` are the files that were DAGs before this process began. One of them that can no longer be
  // parsed is a broken DAG and not some other file, and the first scan reports one that is gone.
  FolderScanner(std::string folder, std::set<std::string> known);
  FolderScanner(const FolderScanner&) = delete;
  FolderScanner& operator=(const FolderScanner&) = delete;
  ~FolderScanner();

  // What differs from the scan before. It compiles only files that changed, or whose includes did.
  FolderChange scan(FolderObserver* observer = nullptr);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace perdure

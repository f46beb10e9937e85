#pragma once

#include <functional>
#include <memory>

#include "operators/event_loop.hpp"
#include "scheduler/services/folder/folder_scanner.hpp"

namespace perdure {

// Scans on a thread of its own whenever the folder changes, so that no file can hold the loop up.
class FolderWatcher {
 public:
  // `on_change` gets the first scan before this returns, on the caller's thread, and later ones as jobs of
  // the loop. It is never called once this is destroyed, which must be on the loop's thread or after its end.
  static Result<std::unique_ptr<FolderWatcher>> start(EventLoop& loop, std::unique_ptr<FolderScanner> scanner,
                                                      std::function<void(FolderChange)> on_change);
  FolderWatcher(const FolderWatcher&) = delete;
  FolderWatcher& operator=(const FolderWatcher&) = delete;
  ~FolderWatcher();

  // Scans soon, though no change was heard of, as on a network file system.
  void rescan();

 private:
  struct State;
  explicit FolderWatcher(std::shared_ptr<State> state);
  std::shared_ptr<State> state_;
};

}  // namespace perdure

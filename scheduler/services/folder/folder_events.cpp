#include "scheduler/services/folder/folder_events.hpp"

#include <sys/inotify.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "engine/dag/recognise.hpp"

namespace perdure {

void FolderEvents::begin_scan() {
  if (!inotify_) inotify_ = Descriptor(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  complete_ = static_cast<bool>(inotify_);
  earlier_watches_ = std::exchange(watches_, {});
}

void FolderEvents::end_scan() {
  for (const auto& [number, interest] : std::exchange(earlier_watches_, {})) {
    if (!watches_.contains(number)) ::inotify_rm_watch(inotify_.number(), number);
  }
  by_folder_.clear();
}

void FolderEvents::lists(const std::string& folder) {
  if (Interest* interest = watch(folder)) interest->listed = true;
}

void FolderEvents::looks_up(const std::string& folder, const std::string& name) {
  if (Interest* interest = watch(folder)) interest->names.insert(name);
}

FolderEvents::Interest* FolderEvents::watch(const std::string& folder) {
  // Not IN_MODIFY: a file is best read when its writer has finished, and logs then wake nobody.
  constexpr std::uint32_t kHeard = IN_CLOSE_WRITE | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE |
                                   IN_DELETE_SELF | IN_MOVE_SELF | IN_ONLYDIR | IN_EXCL_UNLINK;
  const auto [found, is_new] = by_folder_.try_emplace(folder, nullptr);
  if (!is_new || !inotify_) return found->second;
  if (const int number = ::inotify_add_watch(inotify_.number(), folder.c_str(), kHeard); number >= 0) {
    found->second = &watches_.try_emplace(number, Interest{folder}).first->second;
  } else if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != EACCES) {
    complete_ = false;  // The end of those four shows in the folder above.
  }
  return found->second;
}

bool FolderEvents::matters(int watch, std::uint32_t mask, const std::string& name) const {
  if ((mask & IN_Q_OVERFLOW) != 0) return true;
  const auto found = watches_.find(watch);
  if (found == watches_.end()) return false;
  const Interest& interest = found->second;
  if (name.empty() || interest.names.contains(name)) return true;
  if (!interest.listed || is_passed_over_name(name)) return false;
  if ((mask & IN_ISDIR) != 0 || is_dag_file_name(name)) return true;
  // A new link of any name may lead to a folder.
  std::error_code ignored;
  return (mask & (IN_CREATE | IN_MOVED_TO)) != 0 &&
         std::filesystem::is_symlink(interest.folder + '/' + name, ignored);
}

bool FolderEvents::take_events() {
  std::array<char, 16384> buffer{};
  const ssize_t got = ::read(inotify_.number(), buffer.data(), buffer.size());
  for (std::size_t at = 0; std::cmp_less(at, got);) {
    inotify_event event{};
    std::memcpy(&event, &buffer[at], sizeof event);
    at += sizeof event;
    if (matters(event.wd, event.mask, event.len > 0 ? &buffer[at] : "")) return true;
    at += event.len;
  }
  return false;
}

}  // namespace perdure

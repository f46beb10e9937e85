#include "scheduler/services/triggers/open_writers.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

namespace perdure {
namespace {

bool is_on_file_server(const Descriptor& file) {
  struct statfs facts{};
  if (::fstatfs(file.number(), &facts) != 0) return false;
  const auto type = static_cast<std::uint32_t>(facts.f_type);
  return type == NFS_SUPER_MAGIC || type == CIFS_SUPER_MAGIC || type == SMB2_SUPER_MAGIC;
}

}  // namespace

void OpenWriters::watch(const std::set<std::string>& folders) {
  constexpr std::uint32_t kEvents =
      IN_MODIFY | IN_CLOSE_WRITE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_ONLYDIR;
  if (!events_ && !folders.empty()) events_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!events_) return;
  read_events();
  std::multimap<int, std::string> watched;
  for (const std::string& folder : folders) {
    if (const int number = inotify_add_watch(events_.number(), folder.c_str(), kEvents); number >= 0)
      watched.emplace(number, folder);
  }
  for (const auto& [number, folder] : folders_) {
    if (!watched.contains(number)) inotify_rm_watch(events_.number(), number);
  }
  folders_ = std::move(watched);
  // To set a file's time counts as a write too, and no closing follows that.
  const auto long_ago = std::chrono::steady_clock::now() - std::chrono::hours(1);
  std::erase_if(written_, [&](const auto& file) { return file.second < long_ago; });
}

void OpenWriters::read_events() {
  std::array<char, std::size_t{16} * 1024> buffer{};
  for (ssize_t size = 0; (size = ::read(events_.number(), buffer.data(), buffer.size())) > 0;) {
    for (std::size_t at = 0; at < static_cast<std::size_t>(size);) {
      inotify_event event{};
      std::memcpy(&event, &buffer.at(at), sizeof event);
      const std::string name = event.len == 0 ? "" : &buffer.at(at + sizeof event);
      at += sizeof event + event.len;
      for (auto [folder, end] = folders_.equal_range(event.wd); folder != end; ++folder) {
        if ((event.mask & IN_MODIFY) != 0) {
          written_[folder->second + name] = std::chrono::steady_clock::now();
        } else {
          written_.erase(folder->second + name);
        }
      }
    }
  }
}

bool OpenWriters::has_writer(const std::string& path, const Descriptor& file) {
  // A writer that comes while the lease lasts has a signal sent here. The usual one would end the process.
  if (::fcntl(file.number(), F_SETSIG, SIGURG) == 0) {
    if (::fcntl(file.number(), F_SETLEASE, F_RDLCK) == 0) {
      ::fcntl(file.number(), F_SETLEASE, F_UNLCK);
      return false;
    }
    // File servers give that answer too whenever they have not delegated the file.
    if (errno == EAGAIN && !is_on_file_server(file)) return true;
  }
  if (events_) read_events();
  return written_.contains(path);
}

}  // namespace perdure

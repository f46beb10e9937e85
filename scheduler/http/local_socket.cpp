#include "scheduler/http/local_socket.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <vector>

namespace perdure {
namespace {

bool fits_socket_address(const std::string& path) { return path.size() < sizeof(sockaddr_un::sun_path); }

bool bind_local_socket(const Descriptor& socket, const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return ::bind(socket.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

std::string path_through_proc(const Descriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.number());
}

}  // namespace

std::string name_of_user(uid_t user) {
  std::vector<char> buffer(std::size_t{16} * 1024);
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(user, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(user);
}

Result<Descriptor> SocketFile::listen(const std::string& path) {
  const auto refuse = [&](std::string_view why) {
    return Error{errors::kConfiguration, fmt::format("cannot listen on {}: {}", path, why)};
  };
  const auto failed = [&] {
    return refuse(std::generic_category().message(errno) +
                  "; its folder must be writable and able to hold a socket");
  };
  const std::size_t name_start = path.rfind('/') + 1;
  const std::string name = path.substr(name_start);
  Descriptor folder(::open((path.substr(0, name_start) + ".").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return failed();
  struct stat status{};
  if (fstatat(folder.number(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
      !S_ISSOCK(status.st_mode)) {
    return refuse("a file that is not a socket is there; move it away");
  }
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return failed();

  // The name alone may be too long for an address, so a long path is bound under a short one and renamed.
  const bool fits = fits_socket_address(path);
  const std::string bound = fits ? path : fmt::format("{}/.socket-{}", path_through_proc(folder), gettid());
  ::unlink(bound.c_str());
  if (!bind_local_socket(socket, bound)) return failed();
  // Nobody can connect before listen(), so the mode that the umask gave is never in force.
  if (::chmod(bound.c_str(), S_IRUSR | S_IWUSR) != 0 || ::stat(bound.c_str(), &status) != 0 ||
      ::listen(socket.number(), SOMAXCONN) != 0 ||
      (!fits && renameat(AT_FDCWD, bound.c_str(), folder.number(), name.c_str()) != 0)) {
    Error error = failed();
    ::unlink(bound.c_str());
    return error;
  }
  folder_ = std::move(folder);
  name_ = name;
  inode_ = status.st_ino;
  return socket;
}

void SocketFile::remove() {
  struct stat status{};
  if (folder_ && fstatat(folder_.number(), name_.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
      status.st_ino == inode_) {
    unlinkat(folder_.number(), name_.c_str(), 0);
  }
  folder_.close();
}

Result<std::string, int> SocketShortcut::find() {
  if (fits_socket_address(path_)) return path_;
  Descriptor current(::open(path_.c_str(), O_PATH | O_CLOEXEC));
  if (!current && !file_) return errno;
  if (!file_) {
    file_ = std::move(current);
  } else if (current) {
    dup3(current.number(), file_.number(), O_CLOEXEC);
  }
  return path_through_proc(file_);
}

std::string local_peer_name(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  PERDURE_CHECK(getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0);
  // A look-up may ask a directory service, and the peer is nearly always the same.
  thread_local std::pair<uid_t, std::string> last;
  if (last.second.empty() || last.first != peer.uid) last = {peer.uid, name_of_user(peer.uid)};
  return last.second;
}

}  // namespace perdure

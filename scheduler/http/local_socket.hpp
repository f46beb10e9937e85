#pragma once

#include <sys/types.h>

#include <string>

#include "engine/base/result.hpp"
#include "operators/descriptor.hpp"

namespace perdure {

// Unix sockets, at paths of any length.

// A listening socket's entry in its folder, which goes with this object unless it has been replaced.
class SocketFile {
 public:
  SocketFile() = default;
  SocketFile(const SocketFile&) = delete;
  SocketFile& operator=(const SocketFile&) = delete;
  ~SocketFile() { remove(); }

  // Returns a non-blocking socket that only the owner can connect to. It replaces a socket, but no other
  // file.
  Result<Descriptor> listen(const std::string& path);
  void remove();

 private:
  Descriptor folder_;
  std::string name_;
  ino_t inode_ = 0;
};

// Gives a socket a path that is short enough to connect to.
class SocketShortcut {
 public:
  explicit SocketShortcut(std::string path) : path_(std::move(path)) {}

  // Always the same text, valid while this object lasts. It leads to the socket that is at the path now or,
  // if there is none, to the last that was. The error is an errno.
  Result<std::string, int> find();

 private:
  std::string path_;
  Descriptor file_;
};

// The user's name, or else the user id.
std::string name_of_user(uid_t user);
// That of the user at the other end.
std::string local_peer_name(int socket);

}  // namespace perdure

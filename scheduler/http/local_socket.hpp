#pragma once

#include <sys/types.h>

#include <string>

#include "engine/base/result.hpp"
#include "engine/base/time.hpp"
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

// The error is an errno.
Result<Descriptor, int> connect_local_socket(const std::string& path, Duration patience);

// The name of the user at the other end, or else the user id.
std::string local_peer_name(int socket);

}  // namespace perdure

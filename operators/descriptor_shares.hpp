#pragma once

#include <cstddef>

namespace perdure {

// A store that cannot open a file fails its write, and that ends the process. So whatever else takes
// descriptors in proportion to the load has a fixed share of the limit on open files, and queues when that is
// in use. The shares are separate because some users wait for others: a task's process for its model request,
// an agent with an MCP server for its command.
struct DescriptorShares {
  static constexpr std::size_t kForTheStore = 320;  // With the few that the process always has open.
  static constexpr std::size_t kPerChild = 5;
  static constexpr std::size_t kExtraWhileConnecting = 3;  // For a name's look-up, or a second address.

  std::size_t commands = 0;
  std::size_t mcp_servers = 0;
  std::size_t http_requests = 0;
  std::size_t connecting_requests = 0;  // Of those.
  std::size_t idle_connections = 0;     // Kept for reuse, beyond one for each request.
  std::size_t api_connections = 0;
  std::size_t worker_connections = 0;
};

DescriptorShares share_descriptors(std::size_t limit);
// Of this process's soft limit, as it is now.
DescriptorShares descriptor_shares();

}  // namespace perdure

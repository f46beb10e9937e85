#include "operators/descriptor_shares.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "engine/base/limits.hpp"

namespace perdure {

// Under the usual limit of 1,024 a unit is 16 descriptors. Higher limits go mostly to HTTP requests.
DescriptorShares share_descriptors(std::size_t limit) {
  using Shares = DescriptorShares;
  constexpr std::size_t kUnits = 44;
  const std::size_t spare = std::max(limit - std::min(limit, Shares::kForTheStore), 2 * kUnits);
  const std::size_t unit = spare / kUnits;
  Shares shares{.commands = std::min(2 * unit, Limits::kChildProcesses),
                .mcp_servers = unit * 2 / 3,
                .connecting_requests = std::min<std::size_t>(unit, 256),
                .api_connections = std::min(10 * unit, 1024 + 3 * unit),
                .worker_connections = 5 * unit};
  const std::size_t for_http = spare - (shares.commands + shares.mcp_servers) * Shares::kPerChild -
                               shares.connecting_requests * Shares::kExtraWhileConnecting -
                               shares.api_connections - shares.worker_connections;
  // Each of libcurl's pools has two descriptors of its own, for 64 requests.
  const std::size_t connections = for_http - for_http / 33;
  shares.http_requests =
      std::min(connections - (connections > 1024 ? connections / 16 : 0), Limits::kUnfinishedRuns);
  if (shares.http_requests > 64) shares.http_requests -= shares.http_requests % 64;
  shares.idle_connections = connections - shares.http_requests;
  return shares;
}

DescriptorShares descriptor_shares() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return share_descriptors(std::min<rlim_t>(limit.rlim_cur, 1U << 20U));
}

}  // namespace perdure

#include "operators/process/inheritance.hpp"

#include <algorithm>
#include <cstdlib>

#include "engine/base/names.hpp"
#include "operators/environment.hpp"

namespace perdure {
namespace {

// docs/access.md lists these.
constexpr auto kOrdinaryVariables =
    names("PATH", "HOME", "TZ", "TZDIR", "TMPDIR", "TMP", "TEMP", "LANG", "LANGUAGE", "LC_ALL", "LC_ADDRESS",
          "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION", "LC_MEASUREMENT", "LC_MESSAGES", "LC_MONETARY",
          "LC_NAME", "LC_NUMERIC", "LC_PAPER", "LC_TELEPHONE", "LC_TIME", "http_proxy", "HTTP_PROXY",
          "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY", "SSL_CERT_FILE",
          "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS");

}  // namespace

bool Inheritance::includes(std::string_view name) const {
  if (kind == ChildKind::kTool) return std::ranges::count(kOrdinaryVariables, name) > 0;
  if (kind == ChildKind::kNotification) return true;
  return name != kStoreVariable && name != "PERDURE_TOKEN" &&
         std::ranges::find(store_credentials, name) == store_credentials.end();
}

std::vector<std::string> postgres_credential_variables() {
  std::vector<std::string> set;
  for (const char* name :
       {"PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE", "PGSSLCERT", "PGSSLKEY"}) {
    if (std::getenv(name) != nullptr) set.emplace_back(name);
  }
  return set;
}

}  // namespace perdure

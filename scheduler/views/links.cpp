#include "scheduler/views/links.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "engine/base/limits.hpp"
#include "engine/base/text.hpp"

namespace perdure {

Result<std::string> checked_page_url(std::string_view given) {
  const auto url = boost::urls::parse_uri(given);
  if (!url || (url->scheme() != "http" && url->scheme() != "https") || url->encoded_host().empty() ||
      url->has_userinfo() || url->has_query() || url->has_fragment()) {
    return Error{errors::kUsage,
                 fmt::format("--public-url {}: give an http or https URL without a user, a query or a "
                             "fragment, such as https://perdure.example.com/",
                             abbreviate(given, Limits::kNameBytes))};
  }
  return fmt::format("{}{}", given, given.ends_with('/') ? "" : "/");
}

std::string page_url_at(std::string_view listening) {
  std::string url = fmt::format("{}/", listening);
  std::array<char, 256> name{};
  for (const std::string_view any : {"//0.0.0.0:", "//[::]:"}) {
    const std::size_t at = url.find(any);
    if (at != std::string::npos && ::gethostname(name.data(), name.size() - 1) == 0)
      url.replace(at, any.size(), fmt::format("//{}:", name.data()));
  }
  return url;
}

std::string link_to_view(std::string_view page_url, std::initializer_list<std::string_view> path) {
  std::string link = fmt::format("{}#", page_url);
  for (const std::string_view segment : path)
    link.append("/").append(boost::urls::encode(segment, boost::urls::unreserved_chars));
  return link;
}

}  // namespace perdure

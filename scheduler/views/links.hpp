#pragma once

// URLs that people follow to the page. A page's URL ends in a slash.

#include <initializer_list>
#include <string>
#include <string_view>

#include "engine/base/result.hpp"

namespace perdure {

// Of what --public-url was given.
Result<std::string> checked_page_url(std::string_view given);
// Of the URL that the server listens at. The machine's name stands for an address that means all of them.
std::string page_url_at(std::string_view listening);
// src/routes.ts reads these.
std::string link_to_view(std::string_view page_url, std::initializer_list<std::string_view> path);

}  // namespace perdure

#include "engine/expression/regex.hpp"

#include <re2/re2.h>

#include "engine/base/text.hpp"

namespace perdure {

Result<Regex, std::string> Regex::compile(std::string_view pattern) {
  Regex regex;
  regex.program_ = std::make_shared<const RE2>(re2::StringPiece(pattern), RE2::Quiet);
  if (!regex.program_->ok()) return repair_utf8(abbreviate(regex.program_->error(), 120));
  return regex;
}

bool Regex::found_in(std::string_view text) const { return RE2::PartialMatch(text, *program_); }

std::size_t Regex::states() const { return static_cast<std::size_t>(program_->ProgramSize()); }

}  // namespace perdure

#include <fmt/core.h>
#include <yaml.h>

#include <algorithm>
#include <array>
#include <utility>

#include "engine/base/characters.hpp"
#include "engine/dag/document_builder.hpp"
#include "engine/dag/scalar.hpp"
#include "engine/dag/typing_slips.hpp"

namespace perdure {
namespace {

constexpr std::string_view kYamlTagPrefix = "tag:yaml.org,2002:";

struct YamlAdvice {
  std::string_view symptom;  // Part of libyaml's description.
  std::string_view advice;
};

constexpr std::array<YamlAdvice, 9> kYamlAdvice{{
    {"mapping values are not allowed", R"(quote text that contains ": ", or check the indentation)"},
    {"unknown escape", R"(inside double quotes write a backslash as \\, or use single quotes)"},
    {"hexdecimal number", R"(inside double quotes write a backslash as \\, or use single quotes)"},
    {"Unicode character escape", R"(write the character itself, or one escape such as \U0001F600)"},
    {"cannot start any token", "quote text that starts with @, ` or %"},
    {"alphabetic or numeric", "quote text that starts with * or &"},
    {"expected ':'", "a key needs a colon and a space after it"},
    {"expected ',' or", "close the bracket, and quote items that contain brackets, braces or commas"},
    {"did not find expected", "check the indentation, and that quotes enclose the whole value"},
}};

std::string_view yaml_chars(const void* text) {
  return text == nullptr ? "" : static_cast<const char*>(text);
}

// The kind of a scalar with a tag, if the tag is one of the core schema's and suits the text.
std::optional<DocKind> kind_of_tagged(std::string_view tag, std::string_view text) {
  if (tag == YAML_STR_TAG) return DocKind::kString;
  const DocKind kind = kind_of_spelling(text);
  const bool number = kind == DocKind::kNumber || kind == DocKind::kUnheldNumber;
  const bool suits = (number && (tag == YAML_INT_TAG || tag == YAML_FLOAT_TAG)) ||
                     (kind == DocKind::kBoolean && tag == YAML_BOOL_TAG) ||
                     (kind == DocKind::kNull && tag == YAML_NULL_TAG);
  return suits ? std::optional(kind) : std::nullopt;
}

class YamlReader {
 public:
  YamlReader(Document& document, ProblemList& problems)
      : text_(document.text), problems_(problems), builder_(document, problems) {
    PERDURE_CHECK(yaml_parser_initialize(&parser_) != 0);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text_.data()),
                                 text_.size());
    yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
  }
  YamlReader(const YamlReader&) = delete;
  YamlReader& operator=(const YamlReader&) = delete;
  ~YamlReader() { yaml_parser_delete(&parser_); }

  const DocNode* read() {
    for (bool ended = false; !ended;) {
      yaml_event_t event;
      if (yaml_parser_parse(&parser_, &event) == 0) {
        report_syntax_error();
        return nullptr;
      }
      ended = event.type == YAML_STREAM_END_EVENT;
      const bool accepted = accept(event);
      yaml_event_delete(&event);
      if (!accepted) return nullptr;
    }
    if (builder_.root() == nullptr) problems_.error(0, "the file is empty but for comments");
    return builder_.root();
  }

 private:
  bool accept(const yaml_event_t& event) {
    const bool closes = event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
    if (closes) return builder_.close();
    const bool opens = event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT;
    if (!opens && event.type != YAML_SCALAR_EVENT && event.type != YAML_ALIAS_EVENT) return true;
    const std::size_t offset = offset_of(event.start_mark);
    if (builder_.root() != nullptr) {
      // A closing `---` starts a document with nothing in it.
      if (event.type == YAML_SCALAR_EVENT && event.data.scalar.length == 0) return true;
      return refuse(offset, "a second YAML document starts here, after ---; a file holds one");
    }
    if (event.type == YAML_SCALAR_EVENT) return accept_scalar(event, offset);
    if (event.type == YAML_ALIAS_EVENT) {
      return builder_.alias(std::string(yaml_chars(event.data.alias.anchor)), offset);
    }
    if (event.type == YAML_SEQUENCE_START_EVENT) {
      return open(DocKind::kList, offset, event.data.sequence_start.anchor, event.data.sequence_start.tag);
    }
    return open(DocKind::kMap, offset, event.data.mapping_start.anchor, event.data.mapping_start.tag);
  }

  bool open(DocKind kind, std::size_t offset, const yaml_char_t* anchor, const yaml_char_t* tag) {
    if (tag != nullptr && yaml_chars(tag) != (kind == DocKind::kList ? YAML_SEQ_TAG : YAML_MAP_TAG)) {
      return refuse_tag(offset, yaml_chars(tag));
    }
    if (builder_.expects_key() && offset > 0 && text_.substr(offset - 1).starts_with("{{")) {
      return refuse(offset - 1, kUnquotedTemplate);
    }
    return builder_.open(kind, offset, std::string(yaml_chars(anchor)));
  }

  bool accept_scalar(const yaml_event_t& event, std::size_t offset) {
    const auto& scalar = event.data.scalar;
    DocNode node{DocKind::kString, 0, static_cast<std::uint32_t>(offset),
                 static_cast<std::uint32_t>(offset_of(event.end_mark)),
                 std::string(reinterpret_cast<const char*>(scalar.value), scalar.length)};
    if (scalar.tag != nullptr) {
      const std::optional<DocKind> kind = kind_of_tagged(yaml_chars(scalar.tag), node.text);
      if (!kind) return refuse_tag(offset, yaml_chars(scalar.tag));
      node.kind = *kind;
    } else if (scalar.style == YAML_PLAIN_SCALAR_STYLE) {
      if (node.text == "<<" && builder_.expects_key()) return builder_.merge_key(std::move(node));
      if (auto slip = slip_in_unquoted(node.text, builder_.expects_key())) {
        const std::string_view character = std::string_view(node.text).substr(slip->offset, 2);
        return refuse(std::min<std::size_t>(text_.find(character, offset), node.end),
                      std::move(slip->message));
      }
      node.kind = kind_of_spelling(node.text);
    }
    const bool has_quotes =
        scalar.style == YAML_SINGLE_QUOTED_SCALAR_STYLE || scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    if (has_quotes && event.end_mark.line > event.start_mark.line)
      long_quote_ = {offset, event.end_mark.line};
    return builder_.scalar(std::move(node), std::string(yaml_chars(scalar.anchor)));
  }

  bool refuse(std::size_t offset, std::string message) {
    problems_.error(offset, std::move(message));
    return false;
  }

  bool refuse_tag(std::size_t offset, std::string_view tag) {
    const std::string shown = tag.starts_with(kYamlTagPrefix)
                                  ? fmt::format("!!{}", tag.substr(kYamlTagPrefix.size()))
                                  : std::string(tag);
    return refuse(offset,
                  fmt::format("the YAML tag {} is unknown or does not suit its value; quote text that "
                              "starts with !",
                              abbreviate(shown, 60)));
  }

  void report_syntax_error() {
    const std::string_view symptom = yaml_chars(parser_.problem);
    const std::string_view context = yaml_chars(parser_.context);
    const bool unclosed_quote = context.ends_with("scanning a quoted scalar");
    // libyaml notices these only at a later line.
    const bool starts_earlier = unclosed_quote || context.ends_with("simple key");
    const std::size_t offset = parser_.error == YAML_READER_ERROR
                                   ? parser_.problem_offset
                                   : offset_of(starts_earlier ? parser_.context_mark : parser_.problem_mark);
    if (long_quote_ && long_quote_->last_line == parser_.problem_mark.line) {
      problems_.error(long_quote_->offset,
                      fmt::format("this quote runs on to line {}; is its closing quote missing?",
                                  long_quote_->last_line + 1));
    } else if (auto slip = slip_on_yaml_line(text_, offset)) {
      problems_.error(slip->offset, std::move(slip->message));
    } else if (unclosed_quote) {
      problems_.error(offset, "this quote is never closed");
    } else {
      std::string message = fmt::format("invalid YAML: {}", symptom);
      if (context.find("a flow ") != std::string_view::npos) {
        message += fmt::format(" in the brackets opened on line {}", parser_.context_mark.line + 1);
      }
      const auto* known = std::ranges::find_if(kYamlAdvice, [&](const YamlAdvice& entry) {
        return symptom.find(entry.symptom) != std::string_view::npos;
      });
      if (known != kYamlAdvice.end()) message += fmt::format("; {}", known->advice);
      problems_.error(offset, std::move(message));
    }
  }

  // Marks count characters. Events come in order, so this walks the text once.
  std::size_t offset_of(const yaml_mark_t& mark) {
    if (mark.line < line_) line_ = line_start_ = column_ = offset_ = 0;
    for (; line_ < mark.line; ++line_) {
      offset_ = line_start_ = std::min(text_.find('\n', offset_), text_.size() - 1) + 1;
      column_ = 0;
    }
    if (mark.column < column_) {
      offset_ = line_start_;
      column_ = 0;
    }
    for (; column_ < mark.column && offset_ < text_.size(); ++column_) {
      ++offset_;
      while (offset_ < text_.size() && continues_character(text_[offset_])) ++offset_;
    }
    return offset_;
  }

  struct LongQuote {
    std::size_t offset;
    std::size_t last_line;
  };

  std::string_view text_;
  ProblemList& problems_;
  DocumentBuilder builder_;
  yaml_parser_t parser_{};
  std::optional<LongQuote> long_quote_;  // The latest quoted scalar that spans lines.
  std::size_t line_ = 0;
  std::size_t line_start_ = 0;
  std::size_t column_ = 0;
  std::size_t offset_ = 0;
};

}  // namespace

void read_yaml_document(Document& document, ProblemList& problems) {
  if (auto slip = slip_in_yaml_text(document.text)) {
    problems.error(slip->offset, std::move(slip->message));
    return;
  }
  document.root = YamlReader(document, problems).read();
}

}  // namespace perdure

#pragma once

// SQL with its values, and the rows that come back. Values travel apart from the text and in binary: numbers
// as bigint, and all else as bytea.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/digest.hpp"
#include "engine/base/time.hpp"

struct pg_result;  // NOLINT(readability-identifier-naming)

namespace perdure {

struct PgValue {
  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  PgValue(Number value) : number(static_cast<std::int64_t>(value)), is_number(true) {}
  PgValue(Timestamp time) : PgValue(time.time_since_epoch().count()) {}
  PgValue(std::string_view text) : bytes(text) {}
  PgValue(const std::string& text) : bytes(text) {}
  PgValue(const Digest& digest) : bytes(as_chars(digest)) {}
  template <class T>
  PgValue(const std::optional<T>& value) : PgValue(value ? PgValue(*value) : PgValue(T())) {
    is_null = !value;
  }

  std::int64_t number = 0;
  std::string_view bytes;  // Only until it has been added to something.
  bool is_number = false;
  bool is_null = false;
};

// Rows on their way to the server, as an array for each column.
class PgTable {
 public:
  void add(std::initializer_list<PgValue> row);
  bool empty() const { return rows_ == 0; }

 private:
  friend class PgStatement;
  struct Column {
    bool is_number = false;
    std::string elements;
  };
  std::vector<Column> columns_;
  std::uint32_t rows_ = 0;
};

class PgStatement {
 public:
  struct Parameter {
    unsigned type = 0;
    std::optional<std::string> bytes;
  };

  explicit PgStatement(std::string sql, std::initializer_list<PgValue> values = {});

  // Each adds parameters, and returns their placeholders, such as "$3, $4".
  std::string add(const PgValue& value);
  std::string add(const PgTable& table);

  std::string text;
  std::vector<Parameter> parameters;
};

class PgRows {
 public:
  PgRows() = default;
  explicit PgRows(pg_result* result);

  int size() const;
  bool is_null(int row, int column) const;
  std::string_view bytes(int row, int column) const;
  std::optional<std::string> bytes_or_none(int row, int column) const;
  // 0 for null.
  std::uint64_t number(int row, int column) const;
  Timestamp time(int row, int column) const;

 private:
  std::shared_ptr<pg_result> result_;
};

}  // namespace perdure

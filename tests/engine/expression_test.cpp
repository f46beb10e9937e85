#include <gtest/gtest.h>

#include "tests/engine/expression_scope.hpp"

namespace perdure {
namespace {

const ObjectScope& order_scope() {
  static const ObjectScope scope(json_of(R"({
    "args": {"amount": 850, "text": "850", "n": 5, "x-y": 1, "dry-run": true, "note": null, "if": 2,
             "größe": 3, "items": [10, 20, {"id": "c"}], "big": 18446744073709551615},
    "run": {"date": "2024-03-01"},
    "tasks": {"fetch-orders": {"output": {"total": 7}, "state": "success"}, "step-2": {"output": "{}"},
              "1st": {"output": null}}})"));
  return scope;
}

void expect_expression_values(TextCases cases) {
  for (const auto& [source, value] : cases)
    EXPECT_EQ(outcome_of_expression(source, order_scope()), value) << source;
}

void expect_expression_errors(std::string_view kind, TextCases cases) {
  for (const auto& [source, part] : cases) {
    const std::string outcome = outcome_of_expression(source, order_scope());
    EXPECT_TRUE(outcome.starts_with(kind)) << source << " gave " << outcome;
    EXPECT_TRUE(contains(outcome, part)) << source;
  }
}

TEST(Expressions, FollowPaths) {
  expect_expression_values({
      {"args.items[0]", "10"},
      {"args.items[-1].id", R"("c")"},
      {"args.items[args.n - 4]", "20"},
      {R"(args["x-y"])", "1"},
      {"args.dry-run", "true"},
      {"args.n-1", "4"},
      {"args.n - args.n", "0"},
      {"args.if", "2"},
      {"args.größe", "3"},
      {"tasks.fetch-orders.output.total-1", "6"},
      {"tasks.step-2.output", R"("{}")"},
      {"tasks.1st.output", "null"},
      {"tasks['step-2']['output']", R"("{}")"},
      {"{a: [1, 2]}.a[1]", "2"},
  });
}

TEST(Expressions, ReadLiterals) {
  expect_expression_values({
      {"19.99", "19.99"},
      {"1e-3", "0.001"},
      {"-9223372036854775808", "-9223372036854775808"},
      {R"('it\'s' + "\"\n")", R"("it's\"\n")"},
      {R"('\u00e9\ud83d\ude00')", R"("é😀")"},
      {R"('\d')", R"("\\d")"},
      {"[true, false, null,]", "[true,false,null]"},
      {"{a: {'b c': []}}", R"({"a":{"b c":[]}})"},
      {" \n 1 \n", "1"},
  });
}

TEST(Expressions, CalculateExactly) {
  expect_expression_values({
      {"1 + 2 * 3 - 4", "3"},
      {"(1 + 2) * 3", "9"},
      {"10 - 3 - 2", "5"},
      {"7 / 2", "3.5"},
      {"-1 % 7", "6"},
      {"5.5 % -2", "-0.5"},
      {"- -args.n", "5"},
      {"9007199254740992 + 1", "9007199254740993"},
      {"9007199254740992.0 + 1", "9007199254740993"},
      {"9223372036854775806 / 2", "4611686018427387903"},
      {"9223372036854775806 + 1", "9223372036854775807"},
      {"-9223372036854775808 % -1", "0"},
      {"'a' + 'b'", R"("ab")"},
      {"[1] + [2]", "[1,2]"},
  });
  expect_expression_errors(errors::kExpression, {
                                                    {"9223372036854775807 + 1", "overflow"},
                                                    {"-9223372036854775808 - 1", "overflow"},
                                                    {"4294967296 * 4294967296", "overflow"},
                                                    {"-9223372036854775808 / -1", "overflow"},
                                                    {"-(-9223372036854775808)", "overflow"},
                                                    {"args.big - 1", "overflow"},
                                                    {"1e308 * 10", "overflow"},
                                                    {"1 / 0", "1 / 0: division by zero"},
                                                    {"1.5 % 0.0", "division by zero"},
                                                    {"'a' + 1", "number() or string()"},
                                                    {"-'a'", "cannot negate"},
                                                });
}

TEST(Expressions, CompareAndChoose) {
  expect_expression_values({
      {"args.amount > 100", "true"},
      {"850.0 == args.amount", "true"},
      {"1 <= 1 and 1 >= 1", "true"},
      {"1 < 1 or 1 > 1 or 2 <= 1 or 1 >= 2", "false"},
      {"9007199254740993 > 9007199254740992.0", "true"},
      {"args.big > -1", "true"},
      {"'a' < 'b'", "true"},
      {"'9.90' >= '9.9' and not ('9.90' < '9.9')", "true"},
      {"'0900' < '1000' and '20260301' >= '20260301' and '1000' < '500 g'", "true"},
      {"args.note != null", "false"},
      {"'abc' == 1", "false"},
      {"{a: 1, b: [2]} == {b: [2.0], a: 1}", "true"},
      {"20 in args.items", "true"},
      {"'n' not in args", "false"},
      {"'85' in args.text", "true"},
      {"not 1 == 2", "true"},
      {"true or false and false", "true"},
      {"false and args.nope", "false"},
      {"true or 1 / 0", "true"},
      {"args.nope if false else 2 if args.n == 5 else 1 / 0", "2"},
      {"1 if false else 2", "2"},
      {"850 in ['850', 850]", "true"},
  });
}

TEST(Expressions, FailClosedOnDoubtfulComparisons) {
  expect_expression_errors(errors::kExpression,
                           {
                               {"args.text == 850", "number() or string()"},
                               {"850 != ' +850.0 '", "number() or string()"},
                               {"args.text > 100", "number() or string()"},
                               {"'True' == true", "number() or string()"},
                               {"args.text in [1, 850]", "number() or string()"},
                               {"850 not in ['850']", "number() or string()"},
                               {"{a: ['1']} == {a: [1]}", "number() or string()"},
                               {"5 in {'5': 1}", "string()"},
                               {"args.note < 1", "cannot compare null with the number 1"},
                               {"[1] < [2]", "cannot compare"},
                               {"'1000' > '500'", "convert both with number()"},
                               {"'9.90' > '9.9'", "convert both with number()"},
                               {"'-1' < '-2'", "convert both with number()"},
                               {"max('9', '10') == '10'", "convert both with number()"},
                               {"1 in null", "needs a list"},
                               {"args.n and true", "args.n is the number 5, not true or false"},
                               {"not ''", "not true or false"},
                               {"1 if args.note else 2", "args.note is null"},
                           });
  EXPECT_TRUE(*Expression::parse("args.dry-run")->test(order_scope()));
  EXPECT_FALSE(*Expression::parse("args.n > 5")->test(order_scope()));
  EXPECT_EQ(Expression::parse("args.n")->test(order_scope()).error().type, errors::kExpression);
}

TEST(Expressions, NameWhatIsMissing) {
  expect_expression_errors(errors::kExpression,
                           {
                               {"args.amout > 100", R"(args.amout is missing; did you mean "amount"?)"},
                               {"arg.amount", R"(arg is not defined here; did you mean "args"?)"},
                               {"run.zzz", R"(the keys are "date")"},
                               {"args.items[3].id", "args.items[3] is missing: the list has 3 items"},
                               {"args.items[-4]", "is missing"},
                               {"args.items[i]", ": i is not defined"},
                               {"args.items.id", "a whole number"},
                               {"args.note.a", "its parent is null"},
                               {"args.n-args.n", "put spaces"},
                               {"tasks.fetch-orders.outptu", R"(did you mean "output"?)"},
                               {"tasks.step-2.output.a", "from_json()"},
                               {"default(args.a, args.b)", "args.b is missing"},
                               {"default(1 / 0, 1)", "division by zero"},
                               {"default(tasks.step-2.output.a, 1)", "from_json()"},
                           });
}

TEST(Expressions, CallFunctions) {
  expect_expression_values({
      {"default(args.nope.a, args.note, args.items[9], 0, 1)", "0"},
      {"default(false, true)", "false"},
      {"default(tasks.1st.output.a, null)", "null"},
      {"default(number(args.nope), 3)", "3"},
      {"[length('héé'), length(args.items), length({})]", "[3,3,0]"},
      {"json(['a'])", R"("[\"a\"]")"},
      {"from_json('[1.10]')[0]", "1.1"},
      {"[number(' 007 '), number('-1.5'), number(2)]", "[7,-1.5,2]"},
      {"string(1) + string('a') + string(null)", R"("1anull")"},
      {"lower('Aé') + upper('bé')", R"("aéBé")"},
      {R"(trim(' a\n'))", R"("a")"},
      {"join([1, 'a', ''], ', ')", R"("1, a, ")"},
      {"split('a,,b,', ',')", R"(["a","","b",""])"},
      {"split('', ',')", "[]"},
      {"[starts_with('abc', 'ab'), ends_with('abc', 'ab')]", "[true,false]"},
      {R"([matches('T-17', '\d+$'), matches('T-17', '^\d')])", "[true,false]"},
      {"[min(3, 1.5, 2), max([1, 3, 2]), max('a', 'b')]", R"([1.5,3,"b"])"},
      {"[round(2.5), round(-2.5), round(1.005, 2), round(0.1 + 0.2, 2), round(5e-324, 15)]",
       "[3,-3,1.01,0.3,0]"},
      {"date_add(run.date, -1)", R"("2024-02-29")"},
      {"date_add(run.date, '2w')", R"("2024-03-15")"},
      {"date_add(run.date, '-36h')", R"("2024-02-28T12:00:00.000Z")"},
      {"date_add('2024-03-01T06:00:00+02:00', 1)", R"("2024-03-02T04:00:00.000Z")"},
  });
  expect_expression_errors(
      errors::kExpression,
      {
          {"length(5)", "length(5): expected a string, a list or a map, got the number 5"},
          {"number('nan')", "not a number"},
          {"number('1,000')", "not a number"},
          {"number('1e999')", "exactly"},
          {"from_json('{')", "not JSON"},
          {"lower(null)", "got null"},
          {"split('a', '')", "empty"},
          {"matches('a', '(' + '')", "RE2"},
          {"min([])", "empty"},
          {"max(1, 'a')", "cannot compare"},
          {"round(1.5, 16)", "0 to 15"},
          {"date_add('2024-02-30', 1)", "not a time"},
          {"date_add(run.date, '1')", "whole number of days"},
          {"date_add(run.date, 1.5)", "whole number of days"},
          {"date_add(run.date, 9223372036854775807)", "whole number of days"},
          {"date_add(run.date, 'soon')", "not a duration"},
          {"date_add('9999-12-31', 1)", "outside the years"},
      });
}

TEST(Expressions, ExplainBadSyntax) {
  expect_expression_errors("syntax error", {
                                               {"a && b", R"(at 2: write "and")"},
                                               {"a || b", R"(write "or")"},
                                               {"a = 1", R"(write "==")"},
                                               {"a === 1", R"(write "==")"},
                                               {"!a", R"(write "not")"},
                                               {"a | length", "no filters"},
                                               {"a ? 1 : 2", "if CONDITION"},
                                               {"a is null", R"(in place of "is")"},
                                               {"a == True", R"(at 5: write "true")"},
                                               {"None", R"(write "null")"},
                                               {"lenght(a)", R"(did you mean "length"?)"},
                                               {"len(a)", R"(did you mean "length"?)"},
                                               {"now()", "the functions are"},
                                               {"a.lower()", "no methods"},
                                               {"join(a)", "write join(list, separator)"},
                                               {"length()", "0 arguments"},
                                               {"trim(a, b)", "2 arguments"},
                                               {"matches(a, '(')", "at 11: the pattern"},
                                               {"1 < a < 3", "do not chain"},
                                               {"", "expected a value"},
                                               {"1 +", "the text ends"},
                                               {"1 2", R"(found "2")"},
                                               {"(1", R"x(expected ")")x"},
                                               {"'a", "no closing"},
                                               {R"('\ud800')", "hex digits"},
                                               {"a.0", "[0]"},
                                               {"1 if a", R"("else")"},
                                               {"{a: 1, a: 2}", "twice"},
                                               {"90s", "not a number"},
                                               {"2024-03-01", "in quotes"},
                                               {"18446744073709551616", "exactly"},
                                               {"{{ a }}", "leave out"},
                                               {"tasks.a", "tasks.fetch.output"},
                                               {"tasks[a].output", "tasks.fetch.output"},
                                               {"secrets.KEY", "masked"},
                                               {"1 + upper(secrets.KEY)", "at 10"},
                                           });
}

TEST(Expressions, ListWhatTheyRead) {
  const auto expression = Expression::parse("tasks.a-1.output[i].x + default(params.p[0], args['b c'])");
  Json found = JsonArray();
  for (const Reference& reference : expression->references()) {
    std::string path;
    for (const std::string& step : reference.path) path += "/" + step;
    found.get_array().push_back(JsonArray{path, reference.offset, reference.optional});
  }
  EXPECT_EQ(
      to_json(found),
      R"([["/tasks/a-1/output",0,false],["/i",17,false],["/params/p/0",32,true],["/args/b c",45,false]])");
}

}  // namespace
}  // namespace perdure

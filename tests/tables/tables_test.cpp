#include <nlohmann/json.hpp>

#include <algorithm>

#include "support/checks.h"
#include "support/hard_names.h"
#include "support/scripted_run.h"

using namespace stepscope;
using namespace test;

namespace {

Profile small_profile() {
  ScriptedRun run;
  run.open_step(0, 0);
  const auto linear = run.begin("linear", 1000, {.shapes = {{4, 8}}});
  run.op("mm", 2000, 5000, {.shapes = {{4, 8}, {8, 2}}});
  linear.end(6000);
  run.op("mm", 6000, 7000, {.shapes = {{4, 8}, {8, 2}}, .doubles = true});
  run.op("mm", 7000, 7500, {.shapes = {{1, 1}, {1, 1}}, .thread = 1});
  run.op("cat", 8000, 8100, {.shapes = {{1}, {2}}, .as_list = true});
  run.op("cat", 8100, 8200, {.shapes = {{3}}, .as_list = true});
  run.close_step(9500);
  return run.profile();
}

KeyAverages rows_with_names(const std::vector<std::string>& names) {
  ScriptedRun run;
  run.open_step(0, 0);
  for (const std::string& name : names) {
    run.op(name, 0, 0, {.kind = RangeKind::user});
  }
  run.stop(0);
  return run.rows();
}

}  // namespace

TEST_CASE("The text table has torch's columns, ours, and a footer") {
  const std::string table =
      small_profile()
          .key_averages({.group_by_input_shape = true})
          .table({.sort_by = "self_cpu_time_total", .row_limit = 2, .header = "Title"});
  const std::string rule =
      "-------------  ----------  --------  -----------  ---------  ------------  -------  ------- "
      " "
      "-------  -------  -------  ----------  ----------------\n";
  CHECK(
      table ==
      std::string(rule.size() - 1, '=') + "\nTitle\n" + rule +
          "Name           Self CPU %  Self CPU  CPU total %  CPU total  CPU time avg      Min      "
          "p50      p95      p99      Max  # of Calls  Input Shapes\n" +
          rule +
          "mm                 40.00%   4.000us       40.00%    4.000us       2.000us  1.000us  "
          "1.000us  3.000us  3.000us  3.000us           2  [[4, 8], [8, 2]]\n"
          "ProfilerStep*      33.00%   3.300us       95.00%    9.500us       9.500us  9.500us  "
          "9.500us  9.500us  9.500us  9.500us           1  []\n" +
          rule +
          "Self CPU time total: 10.000us (showing 2 of 5 rows)\n"
          "Recorded steps: 1 of 1 (native engine)\n"
          "Estimated profiler cost: 0.000us for 7 events\n");
}

TEST_CASE("Groupings split rows, change no count, and can be repeated") {
  const Profile profile = small_profile();
  for (unsigned bits = 0; bits < 32; ++bits) {
    const GroupingOptions grouping{.group_by_input_shape = (bits & 1U) != 0,
                                   .group_by_dtype = (bits & 2U) != 0,
                                   .group_by_tensor_list = (bits & 4U) != 0,
                                   .group_by_phase = (bits & 8U) != 0,
                                   .group_by_thread = (bits & 16U) != 0};
    const KeyAverages rows = profile.key_averages(grouping);
    CHECK(calls(rows, "mm") == 3);
    CHECK(rows.self_cpu_time_total() == Approx(10));
    CHECK(rows.table() == profile.key_averages(grouping).table());
  }
  CHECK(only_row(profile.key_averages(), "mm").input_shapes.empty());
  CHECK(only_row(profile.key_averages({.group_by_input_shape = true}), "cat").input_shapes ==
        std::vector<Shape>{{}});
  CHECK(rows_named(profile.key_averages({.group_by_dtype = true}), "mm").at(1).input_dtypes ==
        std::vector<std::string>{"double", "double"});
  CHECK(rows_named(profile.key_averages({.group_by_tensor_list = true}), "cat")
            .at(0)
            .input_tensor_lists == std::vector<std::vector<Shape>>{{{1}, {2}}});
  CHECK(rows_named(profile.key_averages({.group_by_thread = true}), "mm").at(1).thread_name ==
        "worker");
}

TEST_CASE("JSON, CSV and Markdown carry the same rows") {
  const KeyAverages rows = small_profile().key_averages({.group_by_input_shape = true});
  const TableOptions first{.sort_by = "cpu_time_total", .row_limit = 2};
  const auto json = nlohmann::json::parse(rows.to_json(first));
  CHECK(json["rows"].size() == 2);
  CHECK(json["rows"][1]["key"] == "linear");
  CHECK(json["rows"][1]["input_shapes"].dump() == "[[4,8]]");
  CHECK(json["rows"][1]["self_cpu_time_total"] == 2.0);
  CHECK(json["warnings"].empty());
  CHECK(
      rows.to_csv(first).starts_with("key,count,input_shapes,cpu_time_total,self_cpu_time_total,"));
  CHECK_THAT(rows.to_csv(first), ContainsSubstring("\nlinear,1,\"[[4,8]]\",5.0,2.0,"));
  CHECK_THAT(rows.to_markdown(first),
             ContainsSubstring("\n| linear | 20.00% | 2.000us | 50.00% |"));
}

TEST_CASE("Only the text table limits its rows unasked") {
  std::vector<std::string> names(150);
  std::ranges::generate(names, [index = 0]() mutable { return std::to_string(index++); });
  const KeyAverages rows = rows_with_names(names);
  CHECK_THAT(rows.table(), ContainsSubstring("showing 100 of 150 rows"));
  CHECK_THAT(rows.table({.row_limit = -1}), ContainsSubstring("\n149 "));
  CHECK(nlohmann::json::parse(rows.to_json())["rows"].size() == 150);
  CHECK(std::ranges::count(rows.to_csv(), '\n') == 151);
}

TEST_CASE("top_level_events_only counts only calls outside other operators") {
  const Profile profile = small_profile();
  const TableOptions options{.sort_by = "count", .top_level_events_only = true};
  const auto json = nlohmann::json::parse(profile.key_averages().to_json(options));
  CHECK(json["rows"][0]["count"] == 2);
  CHECK_THAT(profile.events().table(), ContainsSubstring("3.000us"));
  CHECK_THAT(profile.events().table(options), !ContainsSubstring("3.000us"));
}

TEST_CASE("Names stay text in every format") {
  std::vector<std::string> names = hard_names();
  names.emplace_back(kInvalidName);
  const KeyAverages rows = rows_with_names(names);

  const auto json = nlohmann::json::parse(rows.to_json());
  for (std::size_t index = 0; index < names.size(); ++index) {
    CHECK(rows[index].key == names[index]);
    CHECK(json["rows"][index]["key"] == (index + 1 < names.size() ? names[index] : kRepairedName));
  }
  const std::string table = rows.table({.header = "\x1b]0;title\a"});
  CHECK(table.find_first_of("\x1b\a\xC0") == std::string::npos);
  CHECK_THAT(table, ContainsSubstring("two\\nlines") && ContainsSubstring("\\x1b[31mred") &&
                        ContainsSubstring(std::string(52, 'n') + "... "));
  CHECK_THAT(rows.table({.max_name_column_width = -1}), ContainsSubstring(std::string(200, 'n')));
  CHECK_THAT(rows.to_csv(), ContainsSubstring("\n'=1+1,") &&
                                ContainsSubstring(R"("say ""hi""",)") &&
                                ContainsSubstring("\"two\nlines\","));
  CHECK_THAT(rows.to_markdown(), ContainsSubstring(R"(\</script\>)") &&
                                     ContainsSubstring(R"(a,b\|c)") &&
                                     ContainsSubstring(R"([link]\(there))"));
}

TEST_CASE("Wide and accented names line up, and are cut between characters") {
  const std::string table = rows_with_names({"\u754c\u754c\u754c\u754c\u754c\u754c", "\u00e9"})
                                .table({.max_name_column_width = 8});
  CHECK_THAT(table, ContainsSubstring("\n\u754c\u754c...       0.00%") &&
                        ContainsSubstring("\n\u00e9             0.00%"));
}

TEST_CASE("A bad table option names the value and the remedy") {
  const KeyAverages rows = small_profile().key_averages();
  CHECK_THROWS_WITH(rows.table({.sort_by = "speed"}),
                    ContainsSubstring("\"speed\"") && ContainsSubstring("self_cpu_time_total, "));
  CHECK_NOTHROW(rows.table({.sort_by = "self_cuda_time_total"}));
  CHECK_THROWS_WITH(rows.table({.row_limit = -2}), ContainsSubstring("row_limit is -2; use 0"));
  CHECK_THROWS_WITH(rows.table({.max_name_column_width = 2}), ContainsSubstring("is 2; use 4"));
  CHECK_THROWS_WITH(rows.to_csv({.header = "Title"}), ContainsSubstring("leave header empty"));
  CHECK_THROWS_WITH(small_profile().key_averages({.group_by_layer = true}),
                    ContainsSubstring("watch(model)"));
  CHECK_THROWS_WITH(small_profile().key_averages({.group_by_stack_n = 3}),
                    ContainsSubstring("group_by_stack_n = 3"));
}

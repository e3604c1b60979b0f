#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "support/checks.h"
#include "support/timed_loop.h"
#include "support/trace_files.h"

using namespace stepscope;
using namespace test;
using namespace std::chrono_literals;

TEST_CASE("a new metric adds a column to the rows before it") {
  const ScratchFolder folder;
  const fs::path path = folder / "new" / "log.csv";
  TimedLoop run(10);
  run.loop.add<CsvLogHook>(CsvLogOptions{.path = path});
  run.epoch({0.1, kNan});
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  run.validate({{"loss", 1e-300}, {"two\nlines", -kInfinity}});
  run.step();
  run.step({{"epoch", 0.5}, {"=1+1", 2}});
  run.loop.log("loss", 7);
  run.loop.finish();
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(read_file(path) ==
        "step,epoch,split,seconds,loss,\"two\nlines\",'=1+1,metric:epoch\n"
        "10,0,training,1,0.1,,,\n"
        "11,0,training,2,nan,,,\n"
        "11,0,validation,2,1e-300,-inf,,\n"
        "13,0,training,2,,,2,0.5\n"
        "14,0,training,2,7,,,\n");
  CHECK(names_in(path.parent_path()) == Names{"log.csv"});
}

TEST_CASE("a log replaces no earlier one, and shares no file") {
  const ScratchFolder folder;
  std::ofstream(folder / "log.csv") << "earlier";
  std::ofstream(folder / "log-2.csv").close();
  TimedLoop run;
  const auto& first = run.loop.add<CsvLogHook>(CsvLogOptions{.path = folder / "log.csv"});
  const auto& second = run.loop.add<CsvLogHook>(CsvLogOptions{.path = folder / "log.csv"});
  run.loop.finish();
  CHECK(read_file(folder / "log.csv") == "earlier");
  CHECK(first.file().path() == folder / "log-2.csv");
  CHECK(second.file().path() == folder / "log-3.csv");
  CHECK(read_file(second.file().path()) == "step,epoch,split,seconds\n");
}

TEST_CASE("names that keep changing stop at a stated number of columns") {
  const ScratchFolder folder;
  TimedLoop run;
  run.loop.add<CsvLogHook>(CsvLogOptions{.path = folder / "log.csv", .console = run.console});
  for (int step = 0; step < 3; ++step) {
    TimedLoop::Metrics metrics;
    for (int index = 0; index < 600; ++index) {
      metrics[std::to_string(step * 600 + index)] = index;
    }
    run.step(metrics);
  }
  CHECK(std::ranges::count(read_file(folder / "log.csv"), ',') == 4L * 1003);
  CHECK_THAT(run.console.str(), ContainsSubstring("has 1000 metrics, so it leaves out"));
  CHECK(std::ranges::count(run.console.str(), '\n') == 1);
}

TEST_CASE("a log that cannot be written says so once, and training goes on") {
  const ScratchFolder folder;
  std::ofstream(folder / "file") << "in the way";
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const std::map<fs::path, std::string> causes{{folder / "file" / "log.csv", "Not a directory"},
                                               {folder.path(), "Is a directory"},
                                               {folder / "pipe", "No such device or address"},
                                               {"/dev/full", "No space left on device"}};
  for (const auto& [path, cause] : causes) {
    TimedLoop run;
    const auto& hook =
        run.loop.add<CsvLogHook>(CsvLogOptions{.path = path, .console = run.console});
    run.epoch({3, 2, 1});
    run.validate({{"accuracy", 1}});
    run.loop.finish();
    CHECK(hook.file().error() == "cannot write " + path.string() + ": " + cause);
    CHECK(run.console.str() ==
          "stepscope: CsvLogHook " + hook.file().error() + "; training goes on without it\n");
  }

  TimedLoop run;
  run.loop.add<TensorBoardHook>(
      TensorBoardOptions{.log_dir = folder / "file", .console = run.console});
  run.epoch({3, 2, 1});
  run.loop.finish();
  CHECK_THAT(run.console.str(), ContainsSubstring("TensorBoardHook cannot write"));
  CHECK(std::ranges::count(run.console.str(), '\n') == 1);
}

TEST_CASE("a pipe whose reader leaves ends the log, and not the process") {
  const ScratchFolder folder;
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const int reader = ::open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
  TimedLoop run;
  const auto& hook =
      run.loop.add<CsvLogHook>(CsvLogOptions{.path = folder / "pipe", .console = run.console});
  run.epoch({1});
  CHECK(hook.file().error().empty());
  ::close(reader);
  run.epoch({1});
  CHECK_THAT(hook.file().error(), ContainsSubstring("Broken pipe"));
}

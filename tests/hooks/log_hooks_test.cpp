#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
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
          "stepscope: CsvLogHook " + hook.file().error() +
              "; training goes on, and it tries again\n"
              "stepscope: CsvLogHook lost 4 records that it could not write to " +
              path.string() + '\n');
  }

  TimedLoop run;
  run.loop.add<TensorBoardHook>(
      TensorBoardOptions{.log_dir = folder / "file", .console = run.console});
  run.epoch({3, 2, 1});
  run.loop.finish();
  CHECK_THAT(run.console.str(), ContainsSubstring("TensorBoardHook cannot write"));
  CHECK(std::ranges::count(run.console.str(), '\n') == 2);
}

TEST_CASE("a pipe whose reader leaves pauses the log until another reader comes") {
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

  const int next_reader = ::open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
  run.epoch({1});
  std::string text(100, ' ');
  text.resize(static_cast<std::size_t>(
      std::max<ssize_t>(::read(next_reader, text.data(), text.size()), 0)));
  ::close(next_reader);
  CHECK(text == "step,epoch,split,seconds,loss\n1,1,training,2,1\n2,2,training,3,1\n");
}

TEST_CASE("a log that is deleted, replaced or cut short is made again, with its header") {
  const ScratchFolder folder;
  TimedLoop run;
  const auto& csv = run.loop.add<CsvLogHook>(
      CsvLogOptions{.path = folder / "logs" / "log.csv", .console = run.console});
  const auto& board = run.loop.add<TensorBoardHook>(
      TensorBoardOptions{.log_dir = folder / "logs", .console = run.console});
  run.epoch({1});
  const std::size_t size_with_one_record = fs::file_size(board.file().path());
  run.epoch({2});
  const std::vector paths{csv.file().path(), board.file().path()};
  std::string name = "log.csv";
  SECTION("the folder is deleted") {
    fs::remove_all(folder / "logs");
  }
  SECTION("emptied") {
    for (const fs::path& path : paths) {
      fs::resize_file(path, 0);
    }
  }
  SECTION("cut in the middle of a record") {
    name = "log-2.csv";
    for (const fs::path& path : paths) {
      fs::resize_file(path, fs::file_size(path) - 2);
    }
  }
  SECTION("replaced by a copy") {
    name = "log-2.csv";
    for (const fs::path& path : paths) {
      fs::copy_file(path, folder / "copy");
      fs::rename(folder / "copy", path);
    }
  }
  run.epoch({3});
  run.loop.finish();
  CHECK(read_file(folder / "logs" / name) == "step,epoch,split,seconds,loss\n2,2,training,3,3\n");
  CHECK(fs::file_size(board.file().path()) == size_with_one_record);
  CHECK_THAT(read_file(board.file().path()), ContainsSubstring("brain.Event:2"));
  CHECK_THAT(run.console.str(), ContainsSubstring("log.csv deleted or changed after 2 records"));
}

TEST_CASE("rows wait out a pause, and get the columns that came during it") {
  const ScratchFolder folder;
  std::ofstream(folder / "logs") << "in the way";
  TimedLoop run;
  const auto& hook = run.loop.add<CsvLogHook>(
      CsvLogOptions{.path = folder / "logs" / "log.csv", .console = run.console});
  run.step({{"a", 1}});
  run.step({{"b", 2}});
  fs::remove(folder / "logs");
  run.loop.finish();
  CHECK(read_file(hook.file().path()) ==
        "step,epoch,split,seconds,a,b\n0,0,training,0,1,\n1,0,training,0,,2\n");
  CHECK(hook.file().error().empty());
  CHECK_THAT(run.console.str(), ContainsSubstring("log.csv again, and has lost nothing"));
}

TEST_CASE("a long pause keeps the newest records, and counts the others") {
  const ScratchFolder folder;
  std::ofstream(folder / "logs") << "in the way";
  std::ostringstream console;
  LogFile file("Mine", console);
  file.open(folder / "logs" / "log");
  for (char letter = 'a'; letter < 'k'; ++letter) {
    file.append(std::string(1'000'000, letter));
  }
  fs::remove(folder / "logs");
  file.append("k");
  const std::string text = read_file(file.path());
  CHECK(text.size() == 4'000'001);
  CHECK(text.front() == 'g');
  CHECK(file.lost_records() == 6);
  CHECK_THAT(console.str(), ContainsSubstring("again, and has lost 6 records"));
}

TEST_CASE("a limit on the size of files pauses the logs, and does not end the process") {
  const ScratchFolder folder;
  const pid_t child = ::fork();
  if (child == 0) {
    std::signal(SIGXFSZ, SIG_DFL);
    rlimit limit{};
    ::getrlimit(RLIMIT_FSIZE, &limit);
    const rlimit small{.rlim_cur = 200, .rlim_max = limit.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &small);
    TimedLoop run;
    run.loop.add<CsvLogHook>(CsvLogOptions{.path = folder / "log.csv", .console = run.console});
    run.loop.add<TensorBoardHook>(
        TensorBoardOptions{.log_dir = folder.path(), .console = run.console});
    run.epoch(std::vector(50, 1.0));
    run.step({{"another", 1}});
    ::setrlimit(RLIMIT_FSIZE, &limit);
    run.loop.finish();
    ::_exit(0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  CHECK(status == 0);
  const std::string text = read_file(folder / "log.csv");
  CHECK(std::ranges::count(text, '\n') == 52);
  CHECK(std::ranges::count(text, ',') == 52L * 5);
}

TEST_CASE("a metric's control characters stay text in the log") {
  const ScratchFolder folder;
  TimedLoop run;
  run.loop.add<CsvLogHook>(CsvLogOptions{.path = folder / "log.csv"});
  run.step({{std::string("\r\x1b[2J\0\xC2\x9B\xFF", 9), 1}});
  CHECK(read_file(folder / "log.csv")
            .starts_with("step,epoch,split,seconds,\\x0d\\x1b[2J\\x00\\x9b\xEF\xBF\xBD\n"));
}

#include <stepscope/log_file.h>

#include <unistd.h>

#include <cerrno>
#include <deque>
#include <istream>
#include <optional>
#include <system_error>
#include <utility>

#include "base/append_file.h"
#include "base/text.h"

namespace stepscope {
namespace {

namespace fs = std::filesystem;

/// Records that are not yet written, in bounded memory. The oldest make way for new ones.
class Backlog {
 public:
  void push(std::string record) {
    bytes_ += cost_of(records_.emplace_back(std::move(record)));
    while (bytes_ > kMostBytes && records_.size() > 1) {
      pop();
      ++dropped_;
    }
  }

  void pop() {
    bytes_ -= cost_of(records_.front());
    records_.pop_front();
  }

  void fit_lines(const LogFile::FitLine& fit) {
    bytes_ = 0;
    for (std::string& record : std::exchange(records_, {})) {
      record.resize(record.size() - (record.ends_with('\n') ? 1 : 0));
      fit(record);
      push(record + '\n');
    }
  }

  void drop_all() {
    dropped_ += std::ssize(std::exchange(records_, {}));
    bytes_ = 0;
  }

  [[nodiscard]] bool empty() const { return records_.empty(); }
  [[nodiscard]] const std::string& front() const { return records_.front(); }
  [[nodiscard]] std::int64_t dropped() const { return dropped_; }

 private:
  static constexpr std::size_t kMostBytes = std::size_t{4} << 20U;

  static std::size_t cost_of(const std::string& record) {
    return sizeof(std::string) + record.size();
  }

  std::deque<std::string> records_;
  std::size_t bytes_ = 0;
  std::int64_t dropped_ = 0;
};

}  // namespace

class LogFile::State {
 public:
  State(std::string owner, Console console)
      : owner_(std::move(owner)), console_(std::move(console)) {}

  void open(const fs::path& path) {
    console_.open();
    file_.reset();
    std::error_code unknown;
    // Absolute, since the program may change its folder.
    wanted_ = path_ = fs::current_path(unknown) / path;
    header_.clear();
    error_.clear();
    backlog_ = {};
    process_ = ::getpid();
    catch_up();
  }

  void set_header(std::string header, FitLine fit) {
    header_ = std::move(header);
    fit_ = std::move(fit);
    if (fit_) {
      backlog_.fit_lines(fit_);
    }
    catch_up();
  }

  void append(std::string_view record) {
    backlog_.push(std::string(record));
    catch_up();
  }

  void rewrite(const detail::AppendFile::Edit& edit) {
    attempt([&] { write_backlog().rewrite(edit); });
  }

  void close() {
    if (!error_.empty()) {
      catch_up();
    }
    if (file_) {
      attempt([&] { file_->close(); });
      file_.reset();
    }
    process_ = 0;
    backlog_.drop_all();
    if (backlog_.dropped() > 0) {
      console_.say(owner_ + " lost " + detail::counted(backlog_.dropped(), "record") +
                   " that it could not write to " + path_.string());
    }
  }

 private:
  friend LogFile;

  void catch_up() {
    const auto write = [&] { write_backlog(); };
    if (attempt(write) && !std::exchange(error_, {}).empty()) {
      const std::int64_t gap = backlog_.dropped();
      console_.say_once("resumed", owner_ + " writes " + path_.string() + " again, and has lost " +
                                       (gap > 0 ? detail::counted(gap, "record") : "nothing"));
    }
  }

  detail::AppendFile& write_backlog() {
    detail::AppendFile& file = usable_file();
    if (written_header_ != header_) {
      write_header(file);
    }
    for (; !backlog_.empty(); backlog_.pop()) {
      file.append(backlog_.front());
      ++records_in_file_;
    }
    return file;
  }

  detail::AppendFile& usable_file() {
    if (file_ && file_->was_disturbed()) {
      console_.say(owner_ + " finds " + path_.string() + " deleted or changed after " +
                   detail::counted(records_in_file_, "record") + ", and starts a new file");
      attempt([&] { file_->close(); });
      file_.reset();
    }
    if (!file_) {
      file_.emplace(wanted_);
      path_ = file_->path();
      is_stream_ = file_->is_stream();
      written_header_.clear();
      records_in_file_ = 0;
    }
    return *file_;
  }

  void write_header(detail::AppendFile& file) {
    if (file.is_stream() || file.is_empty()) {
      file.append(header_);
    } else {
      file.rewrite([&](std::istream& old, const Console::Write& write) {
        write(header_);
        old.ignore(std::ssize(written_header_));
        for (std::string line; std::getline(old, line);) {
          if (fit_) {
            fit_(line);
          }
          write(line + '\n');
        }
      });
    }
    written_header_ = header_;
  }

  bool attempt(const std::function<void()>& action) {
    try {
      action();
      return true;
    } catch (const std::system_error& error) {
      // A pipe's next reader needs the header, and a lost descriptor never comes back.
      if (is_stream_ || error.code() == std::errc::bad_file_descriptor ||
          error.code().value() == ESTALE) {
        file_.reset();
      }
      error_ = "cannot write " + path_.string() + ": " + error.code().message();
      console_.say_once(error_, owner_ + ' ' + error_ + "; training goes on, and it tries again");
      return false;
    }
  }

  std::string owner_;
  Console console_;
  std::int64_t process_ = 0;  ///< The one that opened the log, or 0 while it is closed.
  fs::path wanted_;
  fs::path path_;
  std::optional<detail::AppendFile> file_;
  bool is_stream_ = false;
  std::int64_t records_in_file_ = 0;
  std::string header_;
  std::string written_header_;
  FitLine fit_;
  Backlog backlog_;
  std::string error_;
};

LogFile::LogFile(std::string owner, Console console)
    : state_(std::make_unique<State>(std::move(owner), std::move(console))) {}

LogFile::~LogFile() = default;

void LogFile::open(const fs::path& path) {
  close();
  state_->open(path);
}

void LogFile::set_header(std::string header, FitLine fit) {
  if (is_open()) {
    state_->set_header(std::move(header), std::move(fit));
  }
}

void LogFile::append(std::string_view record) {
  if (is_open()) {
    state_->append(record);
  }
}

void LogFile::rewrite(const std::function<void(std::istream&, const Console::Write&)>& edit) {
  if (is_open()) {
    state_->rewrite(edit);
  }
}

void LogFile::close() {
  if (is_open()) {
    state_->close();
  }
}

bool LogFile::is_open() const {
  return state_->process_ == ::getpid();
}

bool LogFile::is_stream() const {
  return state_->is_stream_;
}

const fs::path& LogFile::path() const {
  return state_->path_;
}

const std::string& LogFile::error() const {
  return state_->error_;
}

std::int64_t LogFile::lost_records() const {
  return state_->backlog_.dropped();
}

}  // namespace stepscope

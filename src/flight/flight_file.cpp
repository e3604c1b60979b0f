#include "flight/flight_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>
#include <span>
#include <system_error>

#include "base/clock.h"
#include "base/disk_reserve.h"
#include "base/output_file.h"
#include "base/paths.h"
#include "formats/flight/status.h"
#include "formats/json_fields.h"
#include "run_folder/run_layout.h"

namespace stepscope::detail {
namespace {

static_assert(sizeof(FlightHeader) <= LiveLock::kWriterAt &&
              LiveLock::kWriterEnd <= kFlightStackAt);

void check(int error, const std::filesystem::path& path) {
  if (error != 0) {
    throw_write_error(path, {error, std::generic_category()});
  }
}

/// Blocks are taken now, since a full disk would be a SIGBUS later.
int allocate(int descriptor, std::size_t bytes) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) {
    return EFBIG;  // Trying would raise SIGXFSZ.
  }
  int error = EINTR;
  while (error == EINTR) {
    error = ::posix_fallocate(descriptor, 0, static_cast<off_t>(bytes));
  }
  return error;
}

FlightHeader first_header(const FlightFileOptions& options) {
  FlightHeader header{};
  kFlightMagic.copy(header.magic.data(), header.magic.size());
  header.format_version = kFlightFormatVersion;
  header.has_shapes = options.run.has_shapes ? 1 : 0;
  header.chunk_count = chunks_in(options.ring_bytes);
  header.steps_before = options.steps_before;
  header.pid = options.run.pid;
  header.rank = options.run.rank;
  header.start_ns = options.run.start_ns;
  header.unix_offset_ns = options.run.unix_offset_ns;
  header.heartbeat_ns = options.run.start_ns;
  header.world_size = options.run.world_size;
  header.heartbeat_unix_ns = Clock::unix_now();
  options.run.command_id.copy(header.command_id.data(), header.command_id.size());
  options.run.job_id.copy(header.job_id.data(), header.job_id.size());
  options.run.host.copy(header.host.data(), header.host.size());
  return header;
}

}  // namespace

FlightFile::FlightFile(const FlightFileOptions& options)
    : chunk_count_(chunks_in(options.ring_bytes)) {
  make_folder(options.folder);
  std::set<std::string> taken = workers_with_traces(options.folder / kIncidentsFolder);
  taken.merge(
      workers_with_traces(options.folder / kTracesFolder));  // `stepscope capture` writes there.
  for (const std::filesystem::path& file : files_in(options.folder)) {
    if (file.extension() == kStatusSuffix) {
      taken.insert(file.stem());
    }
  }
  if (options.owns_name) {
    taken.erase(options.worker);
  }
  for (int attempt = 1;; ++attempt) {
    worker_ = numbered_name(options.worker, attempt);
    path_ = options.folder / (worker_ + std::string(kFlightSuffix));
    if (!taken.contains(worker_) && !std::filesystem::exists(path_) && create(options)) {
      break;
    }
  }
  void* mapping = ::mmap(nullptr, size(), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor(), 0);
  if (mapping == MAP_FAILED) {
    const int error = errno;
    remove();
    check(error, path_);
  }
  bytes_ = static_cast<char*>(mapping);
  try {
    guard_.emplace(std::span(bytes_, size()), descriptor());
  } catch (...) {
    remove();
    ::munmap(bytes_, size());
    throw;
  }
  ::madvise(bytes_, size(), MADV_DONTFORK);
  // Or each page fault reads ahead, and stalls the step that met it.
  ::madvise(bytes_, size(), MADV_RANDOM);
  touch_ring();
}

/// Pages cost less in bulk now than one by one in the first steps. An older kernel just refuses.
void FlightFile::touch_ring() const {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older headers lack.
  constexpr std::size_t kMostBytes = std::size_t{64} << 20U;
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t start = kChunkHeadingsAt / page * page;
  ::madvise(bytes_ + start, std::min(size() - start, kMostBytes), kPopulateWrite);
}

FlightFile::~FlightFile() {
  remove();
  guard_.reset();
  ::munmap(bytes_, size());
}

void FlightFile::remove() noexcept {
  if (!lock_) {
    return;
  }
  unlink();
  if (guard_) {
    guard_->detach();
  }
  lock_.reset();
}

bool FlightFile::is_intact() const {
  const auto holds = [this](std::size_t offset, std::span<char> bytes) {
    return ::pread(descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) ==
           std::ssize(bytes);
  };
  std::array<char, kFlightMagic.size()> magic{};
  std::array<char, 1> last{};
  if (lock_) {
    lock_->renew();  // The recorder checks its file for as long as it lives.
  }
  return lock_ && lock_->is_at(path_) && guard_ && !guard_->is_detached() && holds(0, magic) &&
         std::string_view(magic.data(), magic.size()) == kFlightMagic && holds(size() - 1, last);
}

void FlightFile::unlink() const noexcept {
  if (lock_ && !is_kept_ && lock_->is_at(path_)) {
    ::unlink(path_.c_str());
  }
}

/// False if the name was taken meanwhile.
bool FlightFile::create(const FlightFileOptions& options) {
  if (const int unnamed = open_unnamed(options.folder); unnamed >= 0) {
    prepare(unnamed, options);
    const int error = link_unnamed(unnamed, path_);
    check(error == EEXIST ? 0 : error, path_);
    return error == 0;
  }
  const int named = ::open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (named < 0) {
    check(errno == EEXIST ? 0 : errno, path_);
    return false;
  }
  try {
    prepare(named, options);
  } catch (...) {
    remove();
    throw;
  }
  return true;
}

void FlightFile::prepare(int descriptor, const FlightFileOptions& options) {
  lock_.emplace(descriptor);
  if (const std::error_code full = check_disk_reserve(options.folder, size())) {
    throw_write_error(path_, full);
  }
  check(allocate(descriptor, size()), path_);
  const FlightHeader header = first_header(options);
  check(write_all(descriptor, {reinterpret_cast<const char*>(&header), sizeof(header)}), path_);
}

std::string flight_name_line(const Key& key) {
  return json_text(Json::array(
             {kind_name(key.kind), key.name, input_dims_json(key), input_types_json(key)})) +
         "\n";
}

}  // namespace stepscope::detail

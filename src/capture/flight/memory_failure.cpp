#include "capture/flight/memory_failure.h"

#include <c10/util/Exception.h>
#include <stepscope/system_probe.h>

#include <charconv>
#include <memory>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

#include "capture/operators/refusals.h"
#include "capture/session/active_session.h"
#include "capture/stacks/own_stack.h"
#include "flight/out_of_memory.h"

namespace stepscope::detail {
namespace {

/// LibTorch writes a frame as "frame #3: name + 0x1c (0x7f12ab in library)".
std::optional<Location> line_in_backtrace(std::string_view error) {
  constexpr std::string_view kLead = " (0x";
  constexpr int kHexadecimal = 16;
  std::vector<Address> addresses;
  for (std::size_t at = error.find("\nframe #");
       (at = error.find(kLead, at)) != std::string_view::npos;) {
    at += kLead.size();
    Address address = 0;
    if (std::from_chars(error.begin() + at, error.end(), address, kHexadecimal).ec == std::errc()) {
      addresses.push_back(address);
    }
  }
  return addresses.empty() ? std::nullopt : site_of_calls(addresses)->get().location;
}

}  // namespace

std::optional<MemoryFailure> memory_failure_in(const std::exception_ptr& exception) {
  if (!exception) {
    const std::optional<HostRefusal> refusal = take_refusal();
    return refusal ? std::optional(failure_of_allocator(refusal->bytes, *refusal->site))
                   : std::nullopt;
  }
  try {
    std::rethrow_exception(exception);
  } catch (const c10::OutOfMemoryError& error) {
    return MemoryFailure{.error = std::string("OutOfMemoryError: ") + error.what()};
  } catch (const std::bad_alloc&) {
    return MemoryFailure{.error = "std::bad_alloc"};
  } catch (const std::exception& error) {
    return says_out_of_memory(error.what()) ? std::optional(MemoryFailure{.error = error.what()})
                                            : std::nullopt;
  } catch (...) {
    return std::nullopt;
  }
}

MemoryFailure failure_of_allocator(std::size_t bytes, const LazyCallSite& site) {
  return {.error = std::string(kAllocatorRefusal) + ": you tried to allocate " +
                   std::to_string(bytes) + " bytes",
          .location = site.get().location};
}

IncidentCause explain_memory_failure(const MemoryFailure& failure, std::string when) {
  OutOfMemory known{.error = failure.error,
                    .when = std::move(when),
                    .location = failure.location,
                    .python_tensors = failure.tensors};
  known.process_bytes =
      static_cast<std::int64_t>(SystemProbe(false).sample()["process_memory_bytes"]);
  if (const std::shared_ptr<Session> session = running_session()) {
    known.profiled = session->memory_now(is_of_device(failure.error));
  }
  if (!known.location) {
    known.location = failure.traceback.empty()
                         ? line_in_backtrace(failure.error)
                         : CallSite::of(parse_frames(failure.traceback)).location;
  }
  return {.cause = out_of_memory_cause(known), .location = known.location};
}

}  // namespace stepscope::detail

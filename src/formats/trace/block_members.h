#pragma once

#include <map>
#include <string>

#include "formats/trace/event_fields.h"
#include "model/segment.h"

// What our traces say of a block of memory, beyond what torch's say.

namespace stepscope::detail {

/// An allocation's line, or a note with its layer. Each member comes after a comma.
std::string block_members(const AllocationRecord& record);

class BlockMemberReader {
 public:
  void read(const EventArguments& arguments, AllocationRecord& record);

 private:
  // By their text in the file.
  std::map<std::string, HeldKey, std::less<>> lines_;
  std::map<std::string, HeldKey, std::less<>> layers_;
};

}  // namespace stepscope::detail

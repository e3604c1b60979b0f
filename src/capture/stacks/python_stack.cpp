#include "capture/stacks/python_stack.h"

#include <ankerl/unordered_dense.h>
#include <pthread.h>

#include <atomic>
#include <cstring>

#include "base/text.h"

namespace stepscope::detail {
namespace {

/// Fingerprints of the code that `copied_code` has, for a signal handler to look in.
constinit std::array<std::atomic<std::uint64_t>, 8192> copied_fingerprints{};

std::atomic<std::uint64_t>& fingerprint_slot(std::uint64_t fingerprint) {
  return copied_fingerprints[(fingerprint >> 8U) % copied_fingerprints.size()];
}

using CopiedCode = ankerl::unordered_dense::map<std::uint64_t, std::shared_ptr<const PythonCode>>;

/// Under `code_mutex`. A program may make code without end, so the old is forgotten.
CopiedCode& copied_code() {
  constexpr std::size_t kMostCopies = 10'000;
  static CopiedCode& copies = *new CopiedCode;  // Never destroyed, since it is used during exit.
  if (copies.size() >= kMostCopies) {
    std::ranges::fill(copied_fingerprints, 0);
    copies.clear();
  }
  return copies;
}

/// Code has no version before 3.12. The hash of its name and the start of its line table tell it
/// from code that was at its address before. Each is a member of the code, and an offset in that.
std::array<std::pair<Address, Address>, 2> stand_ins_for_version(const PythonLayout& at) {
  return {{{at.name, PythonLayout::kHash}, {at.line_table, PythonLayout::kBytesData}}};
}

/// Where a `pthread_t` has the system's id. It is found in the caller's own.
Address thread_id_offset(CheckedMemory& memory) {
  constexpr Address kSearched = 1024;
  const auto own_id = static_cast<pid_t>(::syscall(SYS_gettid));
  Address offset = 0;
  while (offset < kSearched && memory.read<pid_t>(::pthread_self() + offset) != own_id) {
    offset += sizeof(pid_t);
  }
  return offset;
}

}  // namespace

void PythonStackCopy::take(Address thread_state, CheckedMemory& memory) {
  count_ = text_bytes_ = 0;
  const PythonRuntime* python = python_runtime();
  if (python == nullptr || thread_state == 0) {
    return;
  }
  std::size_t placed = 0;
  walk_python_stack(
      python->layout, thread_state, memory,
      [&](Address code, std::int64_t offset) {
        objects_[count_].iov_base = pointer_to(code);
        entries_[count_] = {};
        entries_[count_].offset = offset;
        entries_[count_++].native_position = UINTPTR_MAX;
      },
      [&](Address position) {
        for (; placed < count_; ++placed) {
          entries_[placed].native_position = position;
        }
      });
  identify(*python, memory);
}

/// Fills with zeros what cannot be read.
void PythonStackCopy::read_objects(CheckedMemory& memory, void* to, std::size_t bytes_each) {
  for (iovec& object : std::span(objects_).first(count_)) {
    object.iov_len = bytes_each;
  }
  char* const bytes = static_cast<char*>(to);
  for (std::size_t done = 0; done < count_; ++done) {
    done += memory.copy(std::span(objects_).subspan(done, count_ - done),
                        bytes + (done * bytes_each), (count_ - done) * bytes_each) /
            bytes_each;
    if (done < count_) {
      std::memset(bytes + (done * bytes_each), 0, bytes_each);
    }
  }
}

template <class Value>
Value PythonStackCopy::field(std::size_t index, Address offset) const {
  Value value;
  std::memcpy(&value, &codes_[index][offset], sizeof(value));
  return value;
}

/// A code object's address is used again once it is freed, so it is known by what is in it. The
/// texts of one that is new are copied at once, while it is sure to be alive.
void PythonStackCopy::identify(const PythonRuntime& python, CheckedMemory& memory) {
  const PythonLayout& at = python.layout;
  read_objects(memory, codes_.data(), kCodeBytes);
  if (at.version == 0) {
    std::fill_n(versions_.begin(), count_, 0);
    for (const auto& [member, offset] : stand_ins_for_version(at)) {
      for (std::size_t index = 0; index < count_; ++index) {
        objects_[index].iov_base = pointer_to(field(index, member) + offset);
      }
      read_objects(memory, words_.data(), sizeof(std::uint64_t));
      std::transform(words_.begin(), words_.begin() + count_, versions_.begin(), versions_.begin(),
                     mix_hash);
    }
  }
  for (std::size_t index = 0; index < count_; ++index) {
    if (field(index, PythonLayout::kType) != python.code_type) {
      continue;
    }
    Entry& entry = entries_[index];
    entry.first_line = field<std::int32_t>(index, at.first_line);
    std::uint64_t hash =
        at.version != 0 ? field<std::uint32_t>(index, at.version) : versions_[index];
    for (const Address part : {at.name, at.file, at.line_table}) {
      hash = mix_hash(hash, field(index, part));
    }
    entry.fingerprint = mix_hash(hash, static_cast<std::uint64_t>(entry.first_line)) | 1U;
    const bool is_repeat = std::any_of(entries_.data(), &entry, [&](const Entry& inner) {
      return inner.fingerprint == entry.fingerprint;
    });
    entry.has_texts = !is_repeat && fingerprint_slot(entry.fingerprint) != entry.fingerprint &&
                      copy_text(python, memory, field(index, at.name), entry.name) &&
                      copy_text(python, memory, field(index, at.file), entry.file) &&
                      copy_text(python, memory, field(index, at.line_table), entry.line_table);
  }
}

bool PythonStackCopy::copy_text(const PythonRuntime& python, CheckedMemory& memory, Address object,
                                Text& text) {
  constexpr std::uint32_t kCompact = 0x20;
  constexpr std::uint32_t kAscii = 0x40;
  const Address type = memory.read(object + PythonLayout::kType);
  const std::size_t length = memory.read(object + PythonLayout::kSize);
  const auto state = memory.read<std::uint32_t>(object + PythonLayout::kStringState);
  Address data = PythonLayout::kBytesData;
  std::uint32_t width = 1;
  if (type == python.string_type && (state & kCompact) != 0) {
    data = (state & kAscii) != 0 ? python.layout.ascii_data : python.layout.unicode_data;
    width = (state >> 2U) & 7U;
  } else if (type != python.bytes_type) {
    return false;
  }
  if (width == 0 || width > 4 || length > (texts_.size() - text_bytes_) / width) {
    return false;
  }
  text = {.start = static_cast<std::uint32_t>(text_bytes_),
          .length = static_cast<std::uint32_t>(length),
          .width = width};
  text_bytes_ += length * width;
  return memory.copy(object + data, texts_.data() + text.start, length * width) == length * width;
}

std::string PythonStackCopy::decoded(Text text) const {
  std::u32string characters(text.length, 0);
  for (std::size_t index = 0; index < text.length; ++index) {
    std::memcpy(&characters[index], &texts_[text.start + (index * text.width)], text.width);
  }
  return utf8_of(characters);
}

std::vector<PythonFrame> PythonStackCopy::frames() const {
  std::vector<PythonFrame> found;
  found.reserve(count_);
  CopiedCode& copies = copied_code();
  for (const Entry& entry : std::span(entries_).first(count_)) {
    if (entry.has_texts) {
      copies[entry.fingerprint] = std::make_shared<PythonCode>(PythonCode{
          .name = decoded(entry.name),
          .file = decoded(entry.file),
          .first_line = entry.first_line,
          .line_table = {texts_.data() + entry.line_table.start, entry.line_table.length},
          .has_old_table = python_runtime()->layout.minor == 10});
      fingerprint_slot(entry.fingerprint) = entry.fingerprint;
    }
    // The others were being set up or torn down, so their caller has the time.
    if (const auto code = copies.find(entry.fingerprint); code != copies.end()) {
      found.push_back(
          {.code = code->second, .offset = entry.offset, .native_position = entry.native_position});
    }
  }
  return found;
}

std::map<pid_t, Address> find_python_threads(CheckedMemory& memory) {
  constexpr int kMostThreads = 4096;
  std::map<pid_t, Address> threads;
  const PythonRuntime* python = python_runtime();
  if (python == nullptr || python->is_initialized() == 0) {
    return threads;
  }
  const Address id_offset = thread_id_offset(memory);
  const Address interpreter = python->main_interpreter();  // Python may have ended meanwhile.
  Address state = interpreter != 0 ? python->first_thread(interpreter) : 0;
  for (int count = 0; state != 0 && count < kMostThreads; ++count) {
    // The oldest comes last. A state that is made for a new thread has its maker's id at first.
    threads[memory.read<pid_t>(memory.read(state + python->layout.thread_id) + id_offset)] = state;
    state = memory.read(state + PythonLayout::kNextThread);
  }
  return threads;
}

std::uint64_t hash_own_python_stack() {
  const PythonRuntime* python = python_runtime();
  const Address state = python != nullptr ? python->own_state() : 0;
  if (state == 0) {
    return 0;
  }
  const PythonLayout& at = python->layout;
  OwnMemory memory;
  std::uint64_t hash = 0;
  const auto add_frame = [&](Address code, std::int64_t offset) {
    std::uint64_t identity = 0;
    if (at.version != 0) {
      identity = OwnMemory::read<std::uint32_t>(code + at.version);
    } else {
      identity =
          OwnMemory::read(code + at.file) + OwnMemory::read<std::uint32_t>(code + at.first_line);
      for (const auto& [member, place] : stand_ins_for_version(at)) {
        identity = mix_hash(identity, OwnMemory::read(OwnMemory::read(code + member) + place));
      }
    }
    hash =
        mix_hash(hash + code, (identity * 0x10001U) + (static_cast<std::uint64_t>(offset) << 44U));
  };
  walk_python_stack(at, state, memory, add_frame, [](Address /*position*/) {});
  return hash;
}

}  // namespace stepscope::detail

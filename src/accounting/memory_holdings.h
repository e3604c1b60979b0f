#pragma once

#include <ankerl/unordered_dense.h>

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "accounting/memory_curve.h"
#include "model/key.h"
#include "model/memory_use.h"

namespace stepscope::detail {

/// What blocks have in common when they are added up. Any of the keys may be null.
struct MemoryHolder {
  const Key* maker = nullptr;  ///< The operator that allocated them.
  const Key* site = nullptr;   ///< Where that was called, if its own key does not say.
  const Key* owner = nullptr;  ///< Has their layer, if that is not the maker's.
  MemoryKind kind = MemoryKind::other;

  bool operator==(const MemoryHolder&) const = default;
};

/// How much each holder has now, and had at two earlier moments.
class MemoryHoldings {
 public:
  enum class Moment : std::uint8_t { peak, refusal };
  struct Amount {
    std::int64_t bytes = 0;
    std::int64_t blocks = 0;
  };

  /// Makes the present that moment. `serial` must be higher than any before it.
  void mark(Moment moment, MemorySerial serial) { moments_[index_of(moment)] = serial; }
  /// 0 if there has been none.
  [[nodiscard]] MemorySerial serial_of(Moment moment) const { return moments_[index_of(moment)]; }
  /// The change also applies to the moments after `since`.
  void change(const MemoryHolder& holder, Amount by, MemorySerial since);

  /// Largest first, with the smallest in one row for each kind.
  [[nodiscard]] std::vector<HeldMemory> alive_at(Moment moment) const;
  /// Sets what was alive at the peak, by kind, layer and line, and the layers' own figures.
  void describe(MemoryUse& use) const;

 private:
  static constexpr std::size_t kNoLayer = SIZE_MAX;
  static constexpr std::size_t kMoments = 2;

  struct LayerHolding {
    LayerMemory memory{};
    std::size_t outer = kNoLayer;
  };
  /// Copying every amount at each new peak would be slow, so each is saved at its first change
  /// after a moment.
  struct Saved {
    Amount amount{};
    MemorySerial moment = 0;
  };
  struct Holding {
    std::array<HeldKey, 3> keys{};  ///< The holder's, which a session might otherwise free.
    Amount now{};
    std::array<Saved, kMoments> saved{};
    std::size_t layer = kNoLayer;  ///< The maker's.
  };
  struct HashOfHolder {
    using is_avalanching = void;  // NOLINT(readability-identifier-naming): the library's name.
    std::uint64_t operator()(const MemoryHolder& holder) const {
      const std::tuple parts(holder.maker, holder.site, holder.owner, holder.kind);
      return ankerl::unordered_dense::hash<std::remove_const_t<decltype(parts)>>()(parts);
    }
  };

  static constexpr std::size_t index_of(Moment moment) { return static_cast<std::size_t>(moment); }
  [[gnu::noinline]] Holding& add_holding(const MemoryHolder& holder);
  void remove_idle_holdings();
  [[nodiscard]] Amount amount_at(const Holding& holding, Moment moment) const;

  ankerl::unordered_dense::map<MemoryHolder, Holding, HashOfHolder> holdings_;
  std::size_t holdings_in_use_ = 0;  ///< When the idle ones were last removed.
  std::array<MemorySerial, kMoments> moments_{};
  std::vector<LayerHolding> layers_;
  std::map<std::string, std::size_t> layer_places_;
};

}  // namespace stepscope::detail

#include "accounting/row_store.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <tuple>
#include <utility>

#include "model/roles.h"
#include "model/work_tally.h"

namespace stepscope::detail {
namespace {

/// Whether the program names it. Operators and kernels have far fewer names than they have shapes.
bool is_range(RangeKind kind) {
  return kind != RangeKind::op && kind != RangeKind::runtime && !is_on_device(kind);
}

Work work_to_fold(const StatisticsEntry& entry) {
  Work work = work_of_calls(entry);
  if (work.flops > 0 && work.bytes == 0) {
    work.bytes = std::numeric_limits<double>::quiet_NaN();
  }
  return work;
}

/// A key holds the work of one call, so each folded row gets a key of its own, with its mean.
HeldKey with_mean_work(const Key& folded, Work sum, std::int64_t calls) {
  const auto key = std::make_shared<Key>(folded);
  const auto count = static_cast<double>(std::max<std::int64_t>(calls, 1));
  key->work = {.flops = sum.flops / count, .bytes = std::isnan(sum.bytes) ? 0 : sum.bytes / count};
  return key;
}

}  // namespace

void RowStore::add(StatisticsEntry entry, std::uint64_t added_at) {
  Group& group = group_for(*entry.key, Detail::all);
  group.use.add({.calls = entry.statistics.count,
                 .time_ns = std::max(entry.statistics.total_ns, entry.device_ns.total)});
  group.use.added_at = std::max(group.use.added_at, added_at);
  add_row(group, {.entry = std::move(entry)});
}

void RowStore::add(RowStore more) {
  if (groups_.empty()) {
    *this = std::move(more);
    return;
  }
  for (Group& group : std::views::values(more.groups_)) {
    Group& sum = group_for(*group.key, group.detail);
    add_group(sum, std::move(group));
  }
}

void RowStore::add(RowStore more, Outside part) {
  struct Moved {
    Key key;
    HeldKey source;
  };
  for (Group& group : std::views::values(more.groups_)) {
    const auto moved = std::make_shared<Moved>(Moved{.key = *group.key, .source = group.key});
    const HeldKey key(moved, &moved->key);
    moved->key.self = key;
    move_outside_steps(moved->key, part);
    if (part == Outside::no && std::exchange(moved->key.outside_steps, false) &&
        moved->key.phase != kCheckpointPhase) {
      moved->key.phase = {};
    }
    Group& sum = group_for(*key, group.detail);
    add_group(sum, std::move(group));
  }
}

std::vector<RowStore::Group*> RowStore::groups_where(const auto& is_wanted) {
  std::vector<Group*> wanted;
  for (Group& group : std::views::values(groups_)) {
    if (is_wanted(group)) {
      wanted.push_back(&group);
    }
  }
  return wanted;
}

void RowStore::fold() {
  std::size_t size = 0;
  const std::vector<Group*> detailed = groups_where([&](const Group& group) {
    size += group.use.size;
    return group.detail == Detail::all && group.key->kind != RangeKind::step;
  });
  if (size > limits_.keys) {
    keep_within(detailed, limits_.keys - (limits_.keys / 4));  // The rest is for the folded keys.
  }
  for (const Detail detail : {Detail::no_inputs, Detail::no_context}) {
    for (const bool ranges : {true, false}) {
      const std::size_t operators =
          detail == Detail::no_inputs ? limits_.operators_in_context : limits_.operators;
      keep_within(groups_where([&](const Group& group) {
                    return group.detail == detail && is_range(group.key->kind) == ranges;
                  }),
                  ranges ? limits_.ranges : operators);
    }
  }
  if (row_count_ > limits_.rows) {
    join_threads();
  }
}

std::vector<HeldKey> RowStore::move_to(ProfileData& data) && {
  std::vector<std::tuple<std::uint32_t, Detail, Group*>> in_order;
  for (Group& group : std::views::values(groups_)) {
    in_order.emplace_back(group.key->id, group.detail, &group);
  }
  std::ranges::sort(in_order);
  std::vector<HeldKey> keys;
  data.entries.reserve(data.entries.size() + row_count_);
  for (const auto& [id, detail, group] : in_order) {
    const Key& key = *keys.emplace_back(std::move(group->key));
    for (Row& row : std::exchange(group->rows, {})) {
      const std::int64_t calls = row.entry.statistics.count;
      if (key.overflow && key.work) {
        row.entry.key = keys.emplace_back(with_mean_work(key, row.work, calls)).get();
      }
      data.losses.unkeyed_calls += key.overflow ? calls : 0;
      data.entries.push_back(std::move(row.entry));
    }
  }
  return keys;
}

RowStore::Group& RowStore::group_for(const Key& key, Detail detail) {
  if (detail == Detail::all) {
    const auto [place, is_new] = groups_.try_emplace(&key);
    if (is_new) {
      place->second = {.key = hold(key), .use = {.size = 1 + (bytes_of(key) / kLargeKeyBytes)}};
    }
    return place->second;
  }
  std::string identity = folded_identity(key, detail);
  if (const auto known = folded_keys_.find(identity); known != folded_keys_.end()) {
    return groups_.at(known->second);
  }
  const HeldKey folded = folded_key(key, detail);
  Group& group = groups_[folded.get()] = {.key = folded, .detail = detail};
  folded_keys_.emplace(std::move(identity), folded.get());
  return group;
}

void RowStore::add_row(Group& group, Row row) {
  const auto thread_of = [](const Row& each) { return each.entry.thread->id; };
  const auto sum = std::ranges::lower_bound(group.rows, thread_of(row), {}, thread_of);
  if (sum == group.rows.end() || thread_of(*sum) != thread_of(row)) {
    row.entry.key = group.key.get();
    group.rows.insert(sum, std::move(row));
    ++row_count_;
  } else {
    add_figures(sum->entry, row.entry);
    sum->work.flops += row.work.flops;
    sum->work.bytes += row.work.bytes;
  }
}

void RowStore::add_group(Group& sum, Group group) {
  sum.use.all += group.use.all;
  sum.use.recent += group.use.recent;
  sum.use.added_at = std::max(sum.use.added_at, group.use.added_at);
  for (Row& row : group.rows) {
    add_row(sum, std::move(row));
  }
}

void RowStore::keep_within(const std::vector<Group*>& groups, std::size_t room) {
  std::vector<RowUse> uses;
  uses.reserve(groups.size());
  std::size_t size = 0;
  for (const Group* group : groups) {
    size += uses.emplace_back(group->use).size;
  }
  if (size <= room) {
    return;
  }
  const std::vector<bool> kept = choose_rows_to_keep(uses, room);
  for (std::size_t index = 0; index < groups.size(); ++index) {
    if (kept[index]) {
      groups[index]->use.recent = {};
    } else {
      fold_group(*groups[index]);
    }
  }
}

void RowStore::fold_group(Group& group) {
  const HeldKey key = group.key;
  Group& sum = group_for(*key, less_detail(*key, group.detail));
  if (group.detail == Detail::all) {
    for (Row& row : group.rows) {
      row.work = work_to_fold(row.entry);
    }
  } else {
    folded_keys_.erase(folded_identity(*key, group.detail));
  }
  row_count_ -= group.rows.size();
  add_group(sum, std::move(group));
  groups_.erase(key.get());
}

/// Analyses tell a data loader's workers from the other threads, so those two kinds stay apart.
void RowStore::join_threads() {
  const auto others = std::make_shared<ThreadInfo>(ThreadInfo{.id = -1, .name = "several threads"});
  const auto workers = std::make_shared<ThreadInfo>(
      ThreadInfo{.id = -2, .name = std::string(kLoaderThreadPrefix) + "workers"});
  std::vector<Group*> shared =
      groups_where([](const Group& group) { return group.rows.size() > 1; });
  std::ranges::sort(shared, {}, [](const Group* group) { return group->use.all.time_ns; });
  for (auto group = shared.begin(); group != shared.end() && row_count_ > limits_.rows; ++group) {
    row_count_ -= (*group)->rows.size();
    for (Row& row : std::exchange((*group)->rows, {})) {
      row.entry.thread = row.entry.thread->name.starts_with(kLoaderThreadPrefix) ? workers : others;
      add_row(**group, std::move(row));
    }
  }
}

}  // namespace stepscope::detail

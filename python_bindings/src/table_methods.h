#pragma once

#include <stepscope/key_averages.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "bindings.h"

// Methods whose keyword arguments are an option struct. The positional order is torch's.

namespace stepscope::python {

/// `make` is called with the object and its `GroupingOptions`, and without Python's lock.
template <class Class, class Make>
void def_key_averages(Class& type, Make make) {
  type.def(
      "key_averages",
      [make](const Class::type& self, bool by_shape, int by_stack_n, bool by_overload_name,
             bool by_dtype, bool by_tensor_list, bool by_layer, bool by_phase, bool by_thread,
             bool include_validation, bool by_line, bool include_setup) {
        if (by_overload_name) {
          throw py::value_error(
              "stepscope: overload names are not recorded; use group_by_dtype, which tells most "
              "overloads apart");
        }
        const py::gil_scoped_release unlocked;
        return std::invoke(make, self,
                           GroupingOptions{.group_by_input_shape = by_shape,
                                           .group_by_dtype = by_dtype,
                                           .group_by_tensor_list = by_tensor_list,
                                           .group_by_layer = by_layer,
                                           .group_by_phase = by_phase,
                                           .group_by_thread = by_thread,
                                           .group_by_stack_n = by_stack_n,
                                           .include_validation = include_validation,
                                           .group_by_line = by_line,
                                           .include_setup = include_setup});
      },
      "group_by_input_shape"_a = false, "group_by_stack_n"_a = 0,
      "group_by_overload_name"_a = false, py::kw_only(), "group_by_dtype"_a = false,
      "group_by_tensor_list"_a = false, "group_by_layer"_a = false, "group_by_phase"_a = false,
      "group_by_thread"_a = false, "include_validation"_a = false, "group_by_line"_a = false,
      "include_setup"_a = false);
}

/// `render` is called with the object and its `TableOptions`.
template <class Class, class Render>
void def_table(Class& type, const char* name, Render render) {
  using Text = std::optional<std::string>;
  using Limit = std::optional<std::int64_t>;
  type.def(
      name,
      [render](const Class::type& self, const Text& sort_by, Limit row_limit, Limit source_width,
               Limit name_width, Limit shapes_width, const Text& header, bool top_level_only,
               const Text& time_unit, Limit max_width) {
        return std::invoke(render, self,
                           TableOptions{.sort_by = sort_by.value_or(""),
                                        .row_limit = row_limit,
                                        .header = header.value_or(""),
                                        .top_level_events_only = top_level_only,
                                        .max_name_column_width = name_width,
                                        .max_shapes_column_width = shapes_width,
                                        .max_src_column_width = source_width,
                                        .time_unit = time_unit.value_or(""),
                                        .max_width = max_width});
      },
      "sort_by"_a = py::none(), "row_limit"_a = py::none(), "max_src_column_width"_a = py::none(),
      "max_name_column_width"_a = py::none(), "max_shapes_column_width"_a = py::none(),
      "header"_a = py::none(), "top_level_events_only"_a = false, "time_unit"_a = py::none(),
      py::kw_only(), "max_width"_a = py::none());
}

}  // namespace stepscope::python

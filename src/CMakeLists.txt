function(stepscope_library target public_name)
  stepscope_compile_options(${target})
  add_library(stepscope::${public_name} ALIAS ${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${public_name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH "$ORIGIN"
    INSTALL_RPATH_USE_LINK_PATH ON)
  # Direct calls within a library: between two steps, each table that a call goes through is cold.
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
endfunction()

include(${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake)
stepscope_embed_page(page_assets)

# Shared by the library and the program, which so needs no library of ours wherever it is installed.
add_library(stepscope_core_objects OBJECT
  analysis/analysis_json.cpp
  analysis/analysis_text.cpp
  analysis/analyze.cpp
  analysis/collectives.cpp
  analysis/copies.cpp
  analysis/critical_path.cpp
  analysis/dependencies.cpp
  analysis/device_time.cpp
  analysis/diff.cpp
  analysis/diff_json.cpp
  analysis/diff_text.cpp
  analysis/findings/backend.cpp
  analysis/findings/communication.cpp
  analysis/findings/copies.cpp
  analysis/findings/data_loader.cpp
  analysis/findings/data_parallel.cpp
  analysis/findings/evidence.cpp
  analysis/findings/findings.cpp
  analysis/findings/gpu_memory.cpp
  analysis/findings/grad_in_validation.cpp
  analysis/findings/host_sync.cpp
  analysis/findings/low_gpu_use.cpp
  analysis/findings/memory_growth.cpp
  analysis/findings/shape_churn.cpp
  analysis/findings/slow_hook.cpp
  analysis/findings/straggler.cpp
  analysis/findings/tensor_cores.cpp
  analysis/findings/tiny_ops.cpp
  analysis/findings/unsteady.cpp
  analysis/incident/incident_file.cpp
  analysis/incident/incident_saver.cpp
  analysis/incident/slowdown.cpp
  analysis/incident/wording.cpp
  analysis/intervals.cpp
  analysis/kernels.cpp
  analysis/launches.cpp
  analysis/layer_output.cpp
  analysis/layers.cpp
  analysis/listing.cpp
  analysis/memory.cpp
  analysis/names.cpp
  analysis/phases.cpp
  analysis/rank_spread.cpp
  analysis/rank_totals.cpp
  analysis/ranks.cpp
  analysis/row_tally.cpp
  analysis/run_sample.cpp
  analysis/sequences.cpp
  analysis/significance.cpp
  analysis/step_means.cpp
  analysis/step_parts.cpp
  analysis/step_weights.cpp
  analysis/steps.cpp
  analysis/streams.cpp
  analysis/timeline.cpp
  analysis/usage_grids.cpp
  analysis/work.cpp
  files/append_file.cpp
  files/background_thread.cpp
  files/checkpoint.cpp
  files/checkpoint_index.cpp
  files/chrome_trace.cpp
  files/device_trace.cpp
  files/disk_reserve.cpp
  files/exports.cpp
  files/flight/fault_guard.cpp
  files/flight/flight_file.cpp
  files/flight/flight_log.cpp
  files/flight/flight_trace.cpp
  files/flight/snapshot.cpp
  files/gzip_stream.cpp
  files/json_fields.cpp
  files/live_lock.cpp
  files/load.cpp
  files/log_file.cpp
  files/mailbox.cpp
  files/merge.cpp
  files/metadata.cpp
  files/output_file.cpp
  files/reading/array_scanner.cpp
  files/reading/byte_source.cpp
  files/reading/callers.cpp
  files/reading/decoding.cpp
  files/reading/device_links.cpp
  files/reading/document_scanner.cpp
  files/reading/event_fields.cpp
  files/reading/event_parser.cpp
  files/reading/event_relay.cpp
  files/reading/folder_listing.cpp
  files/reading/headings.cpp
  files/reading/host_threads.cpp
  files/reading/input_files.cpp
  files/reading/json_repair.cpp
  files/reading/json_value.cpp
  files/reading/key_pool.cpp
  files/reading/profile_assembly.cpp
  files/reading/rank_plan.cpp
  files/reading/raw_trace.cpp
  files/reading/recorded_file.cpp
  files/reading/refusal.cpp
  files/reading/run_parts.cpp
  files/reading/run_state.cpp
  files/reading/summary_figures.cpp
  files/reading/summary_reader.cpp
  files/reading/text_window.cpp
  files/reading/tokens.cpp
  files/reading/trace_assembly.cpp
  files/run_command.cpp
  files/run_folder.cpp
  files/run_layout.cpp
  files/run_output.cpp
  files/run_writer.cpp
  files/runs.cpp
  files/sent_summary.cpp
  files/staged_path.cpp
  files/summary.cpp
  files/trace_copier.cpp
  files/trace_layout.cpp
  files/trace_thinning.cpp
  files/write_pause.cpp
  host/console.cpp
  host/nvml.cpp
  host/system_probe.cpp
  loop/context.cpp
  loop/guard.cpp
  loop/hook.cpp
  loop/hook_list.cpp
  loop/incident_rules.cpp
  loop/loop.cpp
  loop/loop_driver.cpp
  loop/loop_ranges.cpp
  loop/metric_goal.cpp
  loop/metric_log_hook.cpp
  loop/metrics.cpp
  loop/run.cpp
  loop/schedule.cpp
  loop/step_ledger.cpp
  loop/trainer.cpp
  loop/trigger.cpp
  profile/call_amounts.cpp
  profile/call_stages.cpp
  profile/call_tree.cpp
  profile/combine.cpp
  profile/data_tables.cpp
  profile/device.cpp
  profile/event_statistics.cpp
  profile/event_tree.cpp
  profile/events.cpp
  profile/flops/convolutions.cpp
  profile/flops/elementwise.cpp
  profile/flops/formulas.cpp
  profile/flops/operands.cpp
  profile/flops/products.cpp
  profile/folded_stacks.cpp
  profile/footer.cpp
  profile/grid_markup.cpp
  profile/grid_text.cpp
  profile/grouping.cpp
  profile/key_averages.cpp
  profile/memory_ledger.cpp
  profile/memory_replay.cpp
  profile/parallel.cpp
  profile/profile.cpp
  profile/readable_tables.cpp
  profile/row_selection.cpp
  profile/statistics.cpp
  profile/step_log.cpp
  profile/text.cpp
  profile/timings.cpp
  profile/work_tally.cpp
  report/event_choice.cpp
  report/incidents.cpp
  report/page.cpp
  report/rank_data.cpp
  report/report.cpp
  report/timeline_data.cpp
  ${page_assets})
stepscope_compile_options(stepscope_core_objects)
target_include_directories(stepscope_core_objects PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                         ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(stepscope_core_objects PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson
                                                     stepscope_zlib Iconv::Iconv Threads::Threads
                                                     ${CMAKE_DL_LIBS})

set(hooks checkpoint csv_log early_stopping lambda nan_guard progress system_monitor tensorboard timer)
list(TRANSFORM hooks REPLACE ".+" "${PROJECT_SOURCE_DIR}/hooks/\\0_hook.cpp")
add_library(stepscope_hooks OBJECT ${hooks})
stepscope_compile_options(stepscope_hooks)
target_include_directories(stepscope_hooks PUBLIC ${PROJECT_SOURCE_DIR}/include)

add_library(stepscope_core SHARED)
stepscope_library(stepscope_core core)
target_link_libraries(stepscope_core PRIVATE $<BUILD_INTERFACE:stepscope_core_objects>
                                             $<BUILD_INTERFACE:stepscope_hooks>)

add_executable(stepscope_program
  cli/analyze.cpp
  cli/capture.cpp
  cli/diff.cpp
  cli/folder_runs.cpp
  cli/full_screen.cpp
  cli/live_folder.cpp
  cli/main.cpp
  cli/merge.cpp
  cli/option_values.cpp
  cli/recover.cpp
  cli/report.cpp
  cli/stacks.cpp
  cli/table.cpp
  cli/terminal.cpp
  cli/top.cpp
  cli/top_frame.cpp
  cli/top_workers.cpp)
stepscope_compile_options(stepscope_program)
target_link_libraries(stepscope_program PRIVATE stepscope_core_objects CLI11::CLI11)
set_source_files_properties(cli/main.cpp PROPERTIES
  COMPILE_DEFINITIONS STEPSCOPE_VERSION="${PROJECT_VERSION}")
set_target_properties(stepscope_program PROPERTIES
  OUTPUT_NAME stepscope
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH_USE_LINK_PATH ON)

# The recorder needs no LibTorch, so tests drive it with made-up times.
add_library(stepscope_recorder OBJECT
  capture/recorder/call_stack.cpp
  capture/recorder/clock.cpp
  capture/recorder/corrections.cpp
  capture/recorder/device_events.cpp
  capture/recorder/device_join.cpp
  capture/recorder/device_statistics.cpp
  capture/recorder/event_log.cpp
  capture/recorder/event_store.cpp
  capture/recorder/flight_names.cpp
  capture/recorder/flight_ring.cpp
  capture/recorder/flight_thread.cpp
  capture/recorder/folded_keys.cpp
  capture/recorder/key_registry.cpp
  capture/recorder/key_table.cpp
  capture/recorder/key_words.cpp
  capture/recorder/layer_names.cpp
  capture/recorder/overhead_budget.cpp
  capture/recorder/range_stack.cpp
  capture/recorder/recorder.cpp
  capture/recorder/row_ranking.cpp
  capture/recorder/row_snapshot.cpp
  capture/recorder/row_store.cpp
  capture/recorder/stage_tracker.cpp
  capture/recorder/step_splitter.cpp
  capture/recorder/thread_blocks.cpp
  capture/recorder/thread_owners.cpp
  capture/recorder/thread_recorder.cpp
  capture/recorder/thread_results.cpp
  capture/recorder/thread_set.cpp)
stepscope_compile_options(stepscope_recorder)
target_include_directories(stepscope_recorder PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                     ${CMAKE_CURRENT_SOURCE_DIR})

if(NOT STEPSCOPE_WITH_TORCH)
  return()
endif()

# These need CUPTI's headers, but no device and no LibTorch, so tests drive them on any machine.
if(TARGET stepscope_cuda_headers)
  add_library(stepscope_cupti_parts OBJECT
    capture/device/activity_buffers.cpp
    capture/device/cupti_api.cpp
    capture/device/cupti_decoder.cpp)
  stepscope_compile_options(stepscope_cupti_parts)
  target_include_directories(stepscope_cupti_parts PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                          ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(stepscope_cupti_parts PUBLIC stepscope_cuda_headers ${CMAKE_DL_LIBS})
  target_compile_definitions(stepscope_cupti_parts PRIVATE
                             STEPSCOPE_CUPTI_FOLDER="${STEPSCOPE_CUPTI_FOLDER}")
endif()

add_library(stepscope SHARED
  capture/active_capture.cpp
  capture/capture.cpp
  capture/capture_summaries.cpp
  capture/device/accelerator.cpp
  capture/device/device_blocks.cpp
  capture/device/device_source.cpp
  capture/engines/allocator_watch.cpp
  capture/engines/cost_estimate.cpp
  capture/engines/current_node.cpp
  capture/engines/flight_observer.cpp
  capture/engines/input_types.cpp
  capture/engines/kineto_callers.cpp
  capture/engines/kineto_device.cpp
  capture/engines/kineto_engine.cpp
  capture/engines/kineto_exit.cpp
  capture/engines/kineto_replay.cpp
  capture/engines/kineto_tree.cpp
  capture/engines/measure_peak.cpp
  capture/engines/native_engine.cpp
  capture/engines/observer.cpp
  capture/engines/open_ranges.cpp
  capture/flight/flight.cpp
  capture/flight/flight_device.cpp
  capture/flight/flight_recorder.cpp
  capture/flight/ring_keeper.cpp
  capture/job/clock_beacon.cpp
  capture/job/gatherer.cpp
  capture/job/job_exchange.cpp
  capture/job/rank.cpp
  capture/job/sender.cpp
  capture/job/store_link.cpp
  capture/models/parameter_map.cpp
  capture/models/watch_modules.cpp
  capture/models/watchlist.cpp
  capture/options.cpp
  capture/process.cpp
  capture/profiler.cpp
  capture/profiler_driver.cpp
  capture/recording.cpp
  capture/scope.cpp
  capture/spending.cpp
  capture/step_plan.cpp
  ${PROJECT_SOURCE_DIR}/hooks/flight_recorder_hook.cpp
  ${PROJECT_SOURCE_DIR}/hooks/profiling_hook.cpp)
stepscope_library(stepscope stepscope)
target_link_libraries(stepscope PUBLIC stepscope_core stepscope::libtorch
                                PRIVATE stepscope_recorder Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(stepscope PRIVATE capture/engines/kineto_headers)
# RecordFunction's layout depends on NDEBUG, so it must be as in LibTorch whatever our build type.
target_compile_options(stepscope PRIVATE $<IF:$<BOOL:${STEPSCOPE_DEBUG_LIBTORCH}>,-U,-D>NDEBUG)
target_compile_options(stepscope PRIVATE -fno-plt)  # One jump less in each call to LibTorch.
if(TARGET stepscope_cuda_headers)
  target_sources(stepscope PRIVATE
    capture/device/cupti_collector.cpp
    capture/device/cupti_session.cpp
    capture/device/nvtx.cpp)
  target_link_libraries(stepscope PRIVATE $<BUILD_INTERFACE:stepscope_cupti_parts>)
  if(EXISTS "${STEPSCOPE_TORCH_LIBRARY_DIR}/libc10_cuda.so")
    set_source_files_properties(capture/device/device_blocks.cpp PROPERTIES
                                COMPILE_DEFINITIONS STEPSCOPE_CUDA_ALLOCATOR)
  endif()
else()
  target_sources(stepscope PRIVATE capture/device/no_toolkit.cpp)
endif()
# LibTorch keeps our callbacks for good, so the library must never be unloaded.
target_link_options(stepscope PRIVATE LINKER:-z,nodelete)

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/stepscope)

install(DIRECTORY include/stepscope TYPE INCLUDE)
install(TARGETS stepscope_program)
install(TARGETS stepscope_core EXPORT stepscopeCoreTargets)
install(EXPORT stepscopeCoreTargets NAMESPACE stepscope:: DESTINATION ${package_dir})
if(STEPSCOPE_WITH_TORCH)
  install(TARGETS stepscope EXPORT stepscopeTargets)
  install(EXPORT stepscopeTargets NAMESPACE stepscope:: DESTINATION ${package_dir})
endif()

configure_file(cmake/stepscopeConfig.cmake.in stepscopeConfig.cmake @ONLY)
# Source compatibility is kept across releases, so any newer one will do.
write_basic_package_version_file(stepscopeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/stepscopeConfig.cmake
              ${PROJECT_BINARY_DIR}/stepscopeConfigVersion.cmake
              cmake/StepscopeLibTorch.cmake
        DESTINATION ${package_dir})

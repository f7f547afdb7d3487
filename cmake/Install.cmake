# The tools, the headers, and the libraries as the CMake package DV.
include(CMakePackageConfigHelpers)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/DV)
install(TARGETS dv dv-opt dv-translate DVPlugin DVUsesLLVM ${DV_LIBRARIES} DVRuntimeC DVCompilerC
        EXPORT DVTargets LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT DVTargets NAMESPACE DV:: DESTINATION ${package})

# Only these are promised to stay; the rest of include/dv is shared between dv's own layers.
install(DIRECTORY include/dv-c TYPE INCLUDE)
foreach(header Dialect/DV.h Export/Export.h Import/Import.h Pipelines/Pipelines.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES include/dv/${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/dv/${folder})
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/dv/Dialect
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/dv FILES_MATCHING PATTERN DV*.h.inc)

configure_package_config_file(cmake/DVConfig.cmake.in DVConfig.cmake INSTALL_DESTINATION ${package})
write_basic_package_version_file(DVConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/DVConfig.cmake ${PROJECT_BINARY_DIR}/DVConfigVersion.cmake
        DESTINATION ${package})

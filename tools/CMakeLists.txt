foreach(tool dv dv-opt dv-translate)
  file(GLOB sources CONFIGURE_DEPENDS ${tool}/*.cpp)
  add_executable(${tool} ${sources})
  dv_use_mlir(${tool} DVPipelines)
endforeach()
target_link_libraries(dv PUBLIC DVVerify DVSimulator)
set_target_properties(dv PROPERTIES UNITY_BUILD ${DV_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)

add_subdirectory(dv-all)

add_library(DVPlugin MODULE plugin/Plugin.cpp)
dv_use_mlir(DVPlugin DVPipelines)
set_target_properties(DVPlugin PROPERTIES EXPORT_NAME Plugin)

foreach(target dv DVPlugin)
  target_compile_definitions(${target} PRIVATE DV_VERSION="${PROJECT_VERSION}")
endforeach()

if(DV_BUILD_SERVER)
  add_executable(dv-serve dv-serve/Main.cpp)
  target_link_libraries(dv-serve PRIVATE DVServer DVSimulator)
  # gRPC's flags name libatomic, which nothing uses and small images lack.
  target_link_options(dv-serve PRIVATE LINKER:--as-needed)
  target_compile_definitions(dv-serve PRIVATE DV_VERSION="${PROJECT_VERSION}")
  install(TARGETS dv-serve)
endif()

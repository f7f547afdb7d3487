foreach(tool dv dv-opt dv-translate)
  file(GLOB sources CONFIGURE_DEPENDS ${tool}/*.cpp)
  add_executable(${tool} ${sources})
  dv_use_mlir(${tool} DVPipelines)
endforeach()
target_link_libraries(dv PUBLIC DVVerify)

add_library(DVPlugin MODULE plugin/Plugin.cpp)
dv_use_mlir(DVPlugin DVPipelines)
set_target_properties(DVPlugin PROPERTIES EXPORT_NAME Plugin)

set_source_files_properties(dv/Options.cpp plugin/Plugin.cpp PROPERTIES
                            COMPILE_DEFINITIONS DV_VERSION="${PROJECT_VERSION}")

foreach(tool dv dv-opt dv-translate)
  file(GLOB sources CONFIGURE_DEPENDS ${tool}/*.cpp)
  add_executable(${tool} ${sources})
  dv_use_mlir(${tool} DVPipelines)
endforeach()
set_source_files_properties(dv/Options.cpp PROPERTIES
                            COMPILE_DEFINITIONS DV_VERSION="${PROJECT_VERSION}")

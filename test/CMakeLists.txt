find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS Runtime/*.cpp TensorFlow/Format/*.cpp Pipelines/*.cpp)
add_executable(dv-unit-tests ${sources})
target_include_directories(dv-unit-tests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime
                           ${PROJECT_SOURCE_DIR}/lib/TensorFlow/Format)
target_link_libraries(dv-unit-tests PRIVATE DVRuntimeC DVPipelines GTest::gmock_main)
if(DV_CUDA_ROOT)
  target_include_directories(dv-unit-tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_sources(dv-unit-tests PRIVATE Codegen/CudaTest.cpp)
  target_include_directories(dv-unit-tests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Codegen)
endif()

# Links the runtime alone, which proves that it needs no LLVM.
add_executable(dv-runtime-only Tools/RuntimeOnly.cpp)
target_link_libraries(dv-runtime-only PRIVATE DVRuntime)

add_executable(dv-list-ops Tools/ListOps.cpp)
dv_use_mlir(dv-list-ops DVRules)

add_subdirectory(Fuzz)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

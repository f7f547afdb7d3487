find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS Runtime/*Test.cpp TensorFlow/Format/*.cpp Pipelines/*.cpp)
add_executable(dv-unit-tests ${sources})
target_include_directories(dv-unit-tests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime
                           ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(dv-unit-tests PRIVATE DVRuntimeC DVPipelines DVSimulator GTest::gmock_main)
target_compile_definitions(dv-unit-tests PRIVATE DV_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
if(DV_CUDA_ROOT)
  target_include_directories(dv-unit-tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_sources(dv-unit-tests PRIVATE Codegen/CudaTest.cpp)
  target_include_directories(dv-unit-tests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Codegen)
endif()

# Links the runtime alone, which proves that it needs no LLVM.
add_executable(dv-runtime-only Tools/RuntimeOnly.cpp)
target_link_libraries(dv-runtime-only PRIVATE DVSimulator)

# The same for the tests of calls, so that ThreadSanitizer's build of them is small. They count
# calls of `new`, which takes an executable of their own.
file(GLOB sources CONFIGURE_DEPENDS Runtime/Calls/*.cpp)
add_executable(dv-call-tests ${sources})
target_link_libraries(dv-call-tests PRIVATE DVSimulator DVCountAllocations GTest::gmock_main)
set_target_properties(dv-call-tests PROPERTIES UNITY_BUILD ON)
target_include_directories(dv-call-tests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime
                           ${PROJECT_SOURCE_DIR}/lib)
foreach(kernels Kernels GpuKernels)
  add_library(DVTest${kernels} MODULE Runtime/${kernels}.cpp)
  target_compile_options(DVTest${kernels} PRIVATE -fno-sanitize=all)
  add_dependencies(dv-call-tests DVTest${kernels})
endforeach()
target_compile_definitions(dv-call-tests PRIVATE DV_TEST_KERNELS="$<TARGET_FILE:DVTestKernels>"
                           DV_TEST_GPU_KERNELS="$<TARGET_FILE:DVTestGpuKernels>")

add_executable(dv-list-ops Tools/ListOps.cpp)
dv_use_mlir(dv-list-ops DVRules)

add_subdirectory(Fuzz)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

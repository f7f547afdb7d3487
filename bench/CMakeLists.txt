add_executable(dv-peak EXCLUDE_FROM_ALL peak.cpp)
target_compile_options(dv-peak PRIVATE -O2 -march=native -ffp-contract=fast)
target_link_libraries(dv-peak PRIVATE Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS gpu/*.cpp)
add_executable(dv-gpu-check ${sources})
target_include_directories(dv-gpu-check PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_link_libraries(dv-gpu-check PRIVATE DVSimulator)

add_executable(dv-tiles tiles.cpp)
target_include_directories(dv-tiles PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_link_libraries(dv-tiles PRIVATE DVRuntime)

add_library(DVCountAllocations OBJECT threads/Allocations.cpp)
target_include_directories(DVCountAllocations INTERFACE threads)
# The runtime takes its blocks with this, and all else with `new`.
target_link_options(DVCountAllocations INTERFACE LINKER:--wrap=posix_memalign)

add_executable(dv-throughput threads/Main.cpp)
target_link_libraries(dv-throughput PRIVATE DVRuntime DVCountAllocations)

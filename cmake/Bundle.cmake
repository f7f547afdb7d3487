# An install script for the wheel. It copies the tools and the runtime library,
# with every library that they need except the system's C and C++ runtimes.

set(native ${CMAKE_INSTALL_PREFIX}/dv_compiler/native)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${DV_TOOLS} LIBRARIES ${DV_RUNTIME} ${DV_OPENED}
     RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so"
     CONFLICTING_DEPENDENCIES_PREFIX twice)
foreach(name IN LISTS twice_FILENAMES)
  list(GET twice_${name} 0 library)
  list(APPEND libraries ${library})
endforeach()

find_program(patchelf patchelf REQUIRED)
find_program(dpkg dpkg-query)

function(dv_bundle_licence package)
  if(package AND EXISTS /usr/share/doc/${package}/copyright)
    file(REAL_PATH /usr/share/doc/${package}/copyright licence)
    file(INSTALL ${licence} DESTINATION ${native}/licenses RENAME ${package} MESSAGE_NEVER)
  endif()
endfunction()

# A wheel cannot hold links, so each file is copied under the name that is used.
function(dv_bundle from folder)
  cmake_path(GET from FILENAME name)
  file(REAL_PATH ${from} real)
  file(INSTALL ${real} DESTINATION ${native}/${folder} RENAME ${name} TYPE PROGRAM MESSAGE_NEVER)
  execute_process(COMMAND ${patchelf} --set-rpath "$ORIGIN/../lib" ${native}/${folder}/${name}
                  COMMAND_ERROR_IS_FATAL ANY)
  # Its licence goes with it.
  if(dpkg)
    cmake_path(GET real FILENAME real)
    execute_process(COMMAND ${dpkg} --search */${real} OUTPUT_VARIABLE owner ERROR_QUIET)
    string(REGEX MATCH "^[^:]+" owner "${owner}")
    dv_bundle_licence("${owner}")
  endif()
endfunction()

# The runtime has these libraries' headers compiled into it.
foreach(package libeigen3-dev libflatbuffers-dev libhighwayhash-dev libprotozero-dev)
  dv_bundle_licence(${package})
endforeach()
foreach(tool IN LISTS DV_TOOLS)
  dv_bundle(${tool} bin)
endforeach()
foreach(library IN LISTS DV_RUNTIME DV_OPENED libraries)
  dv_bundle(${library} lib)
endforeach()

# An install script. It fills the package's `native` folder, with the licence of all that is in it.

set(native ${CMAKE_INSTALL_PREFIX}/dv_compiler/native)
find_program(patchelf patchelf REQUIRED)

# A wheel cannot hold links, so each file is copied under the name that is used.
function(dv_bundle from folder name)
  file(REAL_PATH ${from} real)
  file(INSTALL ${real} DESTINATION ${native}/${folder} RENAME ${name} TYPE PROGRAM MESSAGE_NEVER)
  execute_process(COMMAND ${patchelf} --set-rpath "$ORIGIN/../lib" ${native}/${folder}/${name}
                  COMMAND_ERROR_IS_FATAL ANY)
endfunction()

dv_bundle(${DV_BUILD}/bin/dv-all bin dv)
dv_bundle(${DV_BUILD}/bin/dv-serve bin dv-serve)
dv_bundle(${DV_BUILD}/lib/libDVRuntimeC.so.1 lib libDVRuntimeC.so.1)
# The runtime opens this library by name, so auditwheel would not find it.
dv_bundle(${DV_SENTENCEPIECE} lib libdv-sentencepiece.so)
execute_process(COMMAND ${patchelf} --set-soname libdv-sentencepiece.so
                        ${native}/lib/libdv-sentencepiece.so COMMAND_ERROR_IS_FATAL ANY)

find_program(dpkg dpkg-query)
if(NOT dpkg)
  return()
endif()
# These are compiled in, and the rest are the libraries that the programs link.
set(packages libboost-dev libeigen3-dev libflatbuffers-dev libhighwayhash-dev liblld-22-dev
             libmlir-22-dev libprotozero-dev libsentencepiece0 llvm-22-dev rapidjson-dev)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${native}/bin/dv ${native}/bin/dv-serve
     RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|gcc_s|stdc\\+\\+)\\.so")
foreach(library IN LISTS libraries)
  file(REAL_PATH ${library} real)
  cmake_path(GET real FILENAME name)
  execute_process(COMMAND ${dpkg} --search */${name} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" owner "${owner}")
  list(APPEND packages ${owner})
endforeach()
foreach(package IN LISTS packages)
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(REAL_PATH /usr/share/doc/${package}/copyright licence)
    file(INSTALL ${licence} DESTINATION ${native}/licenses RENAME ${package} MESSAGE_NEVER)
  endif()
endforeach()

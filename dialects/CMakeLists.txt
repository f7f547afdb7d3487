add_custom_target(DVTableGen)

# Generates include/dv/<output> in the build tree from a .td file.
function(dv_tablegen source output)
  set(target ${PROJECT_BINARY_DIR}/include/dv/${output})
  cmake_path(GET target PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(
    OUTPUT ${target}
    COMMAND mlir-tblgen ${ARGN} ${includes} -I${CMAKE_CURRENT_SOURCE_DIR}
            ${PROJECT_SOURCE_DIR}/${source} -o ${target} -d ${target}.d
            --write-if-changed
    DEPENDS ${PROJECT_SOURCE_DIR}/${source}
    DEPFILE ${target}.d)
  target_sources(DVTableGen PRIVATE ${target})
endfunction()

# Generates <name><piece>.h.inc and .cpp.inc for each piece of a dialect.
function(dv_dialect dialect name)
  set(source dialects/${dialect}/${name}Ops.td)
  set(Dialect dialect -dialect=${dialect})
  set(Ops op)
  set(Enums enum)
  set(Attrs attrdef -attrdefs-dialect=${dialect})
  set(Types typedef -typedefs-dialect=${dialect})
  foreach(piece Dialect Ops ${ARGN})
    list(POP_FRONT ${piece} kind)
    dv_tablegen(${source} Dialect/${name}${piece}.h.inc -gen-${kind}-decls ${${piece}})
    dv_tablegen(${source} Dialect/${name}${piece}.cpp.inc -gen-${kind}-defs ${${piece}})
  endforeach()
endfunction()

dv_dialect(dv DV Enums Attrs Types)
dv_dialect(graph Graph Attrs)
dv_dialect(core Core Enums)
dv_dialect(plan Plan Enums Attrs)
foreach(name DV Core Plan)
  string(TOLOWER ${name} dialect)
  set(source dialects/${dialect}/${name}Interfaces.td)
  dv_tablegen(${source} Dialect/${name}Interfaces.h.inc -gen-op-interface-decls)
  dv_tablegen(${source} Dialect/${name}Interfaces.cpp.inc -gen-op-interface-defs)
endforeach()

foreach(folder Transforms TensorFlow/Repair TensorFlow/Rules TensorFlow/Xla
               StableHlo Core Schedule Codegen)
  cmake_path(GET folder FILENAME group)
  dv_tablegen(include/dv/${folder}/Passes.td ${folder}/Passes.h.inc
              -gen-pass-decls -name=${group})
endforeach()

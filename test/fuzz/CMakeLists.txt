add_library(guard_pages SHARED guard_pages.c)
# CMake leaves out a standard that is GCC's default, but the linter needs it.
target_compile_options(guard_pages PRIVATE -std=gnu23)

# The libFuzzer targets need Clang, so only `./dev fuzz parsers` builds them. GCC compiles their entries for the linter.
add_library(onnxrule_fuzzer_entries OBJECT parsers/Models.cpp parsers/Rules.cpp parsers/Tensors.cpp)
onnxrule_use_mlir(onnxrule_fuzzer_entries)
add_dependencies(onnxrule_fuzzer_entries onnxrule_graph)

execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
cmake_path(GET libgcc PARENT_PATH gcc_folder)
set(clang "${LLVM_TOOLS_BINARY_DIR}/clang++" "--gcc-install-dir=${gcc_folder}" -fsanitize=fuzzer,address,undefined
    -fno-sanitize=vptr -fno-sanitize-recover=all)
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE search)

# Instruments SOURCES, which are patterns. LIBRARIES are targets, which are used as GCC built them.
function(onnxrule_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;FLAGS")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM stem)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}-${stem}.o")
    add_custom_command(OUTPUT "${object}"
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${clang} -std=c++${CMAKE_CXX_STANDARD} -O1 -gline-tables-only -w ${search}
              "-I${PROJECT_SOURCE_DIR}" "-I${PROJECT_BINARY_DIR}" -MD -MF "${object}.d" -c "${source}" -o "${object}"
      DEPENDS "${source}" ${arg_LIBRARIES} DEPFILE "${object}.d" VERBATIM)
    list(APPEND objects "${object}")
  endforeach()
  list(TRANSFORM arg_LIBRARIES REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
  add_custom_command(OUTPUT ${name}
    COMMAND ${clang} -fuse-ld=lld -no-pie -static-libstdc++ ${objects} ${archives} ${arg_FLAGS} -o ${name}
    DEPENDS ${objects} ${arg_LIBRARIES} VERBATIM)
  add_custom_target(fuzz-${name} DEPENDS ${name})
endfunction()

set(root "${PROJECT_SOURCE_DIR}")
onnxrule_add_fuzzer(rules SOURCES parsers/Rules.cpp "${root}/dsl/*.cpp")
onnxrule_add_fuzzer(tensors SOURCES parsers/Tensors.cpp
  "${root}/runtime/run/Npy.cpp" "${root}/runtime/run/TestData.cpp" "${root}/runtime/run/Values.cpp")
onnxrule_add_fuzzer(models SOURCES parsers/Models.cpp "${root}/targets/import/*.cpp"
  LIBRARIES onnxrule_graph onnxrule_onnx_ops onnxrule_rules onnxrule_gen onnxrule_dsl onnxrule_stage onnxrule_proto
  FLAGS -l:libprotobuf-lite.a "-L${LLVM_LIBRARY_DIR}" "-Wl,-rpath,${LLVM_LIBRARY_DIR}" -lMLIR -lLLVM)

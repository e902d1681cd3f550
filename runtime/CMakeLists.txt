# The runtime is built once for each architecture, and carried inside onnx-compile, which links it into each model.

# GCC builds for this machine alone, so Clang builds for the other architecture.
find_program(CROSS_COMPILER clang++ PATHS "${LLVM_TOOLS_BINARY_DIR}" NO_DEFAULT_PATH)
set(compiler_x86_64 "${CROSS_COMPILER}" --target=x86_64-linux-gnu)
set(compiler_aarch64 "${CROSS_COMPILER}" --target=aarch64-linux-gnu)
set(compiler_${CMAKE_SYSTEM_PROCESSOR} "${CMAKE_CXX_COMPILER}")

# Records that onnx-compile carries `file`, made by `target`, under `name`.
function(onnxrule_carry name file target)
  set_property(GLOBAL APPEND PROPERTY ONNXRULE_CARRIED_NAMES "${name}")
  set_property(GLOBAL APPEND PROPERTY ONNXRULE_CARRIED_FILES "${file}")
  set_property(GLOBAL APPEND PROPERTY ONNXRULE_CARRIED_TARGETS "${target}")
endfunction()

# Where the compiler finds a library for `architecture`, or just its name if it doesn't.
function(onnxrule_library_path result architecture name)
  execute_process(COMMAND ${compiler_${architecture}} -print-file-name=${name}
                  OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

# Is carried as ROLE.so.
function(onnxrule_add_stub architecture role name)
  onnxrule_library_path(library ${architecture} ${name})
  set(stub "${CMAKE_CURRENT_BINARY_DIR}/${architecture}/${name}")
  add_custom_command(OUTPUT "${stub}"
    COMMAND "${CMAKE_COMMAND}" "-DNM=${LLVM_TOOLS_BINARY_DIR}/llvm-nm" "-DLIBRARY=${library}" "-DOUTPUT=${stub}"
            -P "${CMAKE_CURRENT_SOURCE_DIR}/StubLibrary.cmake"
    COMMAND ${compiler_${architecture}} "-B${LLVM_TOOLS_BINARY_DIR}" -fuse-ld=lld -shared -nostdlib -s "${stub}.s"
            "-Wl,--version-script=${stub}.map" -Wl,-soname=${name} -o "${stub}"
    DEPENDS StubLibrary.cmake "${library}" VERBATIM)
  add_custom_target(onnxrule_stub_${architecture}_${name} DEPENDS "${stub}")
  onnxrule_carry(${architecture}/${role}.so "${stub}" onnxrule_stub_${architecture}_${name})
endfunction()

# ARCHITECTURE/libNAME.a, of code that goes into models.
function(onnxrule_add_archive architecture name)
  set(target onnxrule_${name}_${architecture})
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${architecture}")
  set(flags -O2 -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -fno-exceptions -fno-rtti -ffunction-sections
      -fdata-sections ${flags_${architecture}} ${library_includes})
  if(architecture STREQUAL CMAKE_SYSTEM_PROCESSOR)
    add_library(${target} STATIC ${ARGN})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} ARCHIVE_OUTPUT_DIRECTORY "${folder}")
    target_compile_options(${target} PRIVATE ${flags})
    return()
  endif()

  foreach(source IN LISTS ARGN)
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE stem)
    string(MAKE_C_IDENTIFIER "${name}/${stem}" stem)
    set(object "${folder}/${stem}.o")
    add_custom_command(OUTPUT "${object}"
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${compiler_${architecture}} -std=c++${CMAKE_CXX_STANDARD} ${flags}
              "-I${PROJECT_SOURCE_DIR}" -MD -MF "${object}.d" -c "${source}" -o "${object}"
      DEPENDS "${source}" DEPFILE "${object}.d" VERBATIM)
    list(APPEND objects "${object}")
  endforeach()
  set(archive "${folder}/lib${name}.a")
  add_custom_command(OUTPUT "${archive}"
    COMMAND "${CMAKE_COMMAND}" -E rm -f "${archive}"
    COMMAND "${LLVM_TOOLS_BINARY_DIR}/llvm-ar" qc "${archive}" ${objects}
    DEPENDS ${objects} VERBATIM)
  add_custom_target(${target} DEPENDS "${archive}")
endfunction()

add_executable(drop-local-tls DropLocalTls.cpp)
set_target_properties(drop-local-tls PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)

# The host primitives in host/PART, and what they use of the static libraries that follow, as one object.
function(onnxrule_add_part architecture part)
  set(archives "")
  foreach(name IN LISTS ARGN)
    onnxrule_library_path(archive ${architecture} lib${name}.a)
    if(NOT IS_ABSOLUTE "${archive}")
      message(STATUS "Models for ${architecture} cannot use the ${part} primitives: lib${name}.a is not installed")
      return()
    endif()
    list(APPEND archives "${archive}")
  endforeach()

  file(GLOB sources CONFIGURE_DEPENDS host/${part}/*.cpp)
  onnxrule_add_archive(${architecture} ${part} ${sources})
  set(own onnxrule_${part}_${architecture})
  set(own_archive "${CMAKE_CURRENT_BINARY_DIR}/${architecture}/lib${part}.a")
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${architecture}/${part}.o")
  add_custom_command(OUTPUT "${object}"
    COMMAND "${LLVM_TOOLS_BINARY_DIR}/ld.lld" --relocatable --unique --strip-debug -o "${object}.linked"
            --whole-archive "${own_archive}" --no-whole-archive ${archives}
    COMMAND drop-local-tls "${object}.linked" "${object}"
    DEPENDS drop-local-tls ${own} "${own_archive}" ${archives} VERBATIM)
  add_custom_target(${own}_linked DEPENDS "${object}")
  onnxrule_carry(${architecture}/${part}.o "${object}" ${own}_linked)
endfunction()

file(GLOB core_sources CONFIGURE_DEPENDS core/*.cpp host/*.cpp)
file(GLOB vulkan_sources CONFIGURE_DEPENDS device/*.cpp vulkan/*.cpp)
file(GLOB hip_sources CONFIGURE_DEPENDS device/*.cpp hip/*.cpp)
file(GLOB library_includes /usr/include/openjpeg-* /usr/include/dragonbox-*)
list(TRANSFORM library_includes PREPEND -isystem)
set(flags_aarch64 -mno-outline-atomics)
set(loader_x86_64 ld-linux-x86-64.so.2)
set(loader_aarch64 ld-linux-aarch64.so.1)
foreach(architecture IN ITEMS x86_64 aarch64)
  onnxrule_library_path(cxx_library ${architecture} libstdc++.a)
  if(NOT IS_ABSOLUTE "${cxx_library}")
    message(STATUS "onnx-compile will not compile for ${architecture}: it needs Clang and the C and C++ cross libraries")
    continue()
  endif()
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${architecture}")
  onnxrule_add_archive(${architecture} runtime ${core_sources})
  onnxrule_add_archive(${architecture} spirv ${vulkan_sources})
  onnxrule_add_archive(${architecture} rocm ${hip_sources})
  foreach(name IN ITEMS runtime spirv rocm)
    onnxrule_carry(${architecture}/lib${name}.a "${CMAKE_CURRENT_BINARY_DIR}/${architecture}/lib${name}.a"
                   onnxrule_${name}_${architecture})
  endforeach()
  onnxrule_add_stub(${architecture} libc libc.so.6)
  onnxrule_add_stub(${architecture} libm libm.so.6)
  onnxrule_add_stub(${architecture} loader ${loader_${architecture}})
  onnxrule_add_part(${architecture} unicode utf8proc)
  onnxrule_add_part(${architecture} regex re2 stdc++ gcc_eh gcc)
  onnxrule_add_part(${architecture} image jpeg png16 tiff webp openjp2 deflate z gcc)
endforeach()
onnxrule_carry(onnxrule.h "${CMAKE_CURRENT_SOURCE_DIR}/include/onnxrule.h" "")

add_subdirectory(run)
add_subdirectory(python)

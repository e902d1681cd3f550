# What `cmake --install` puts in a prefix. A wheel has the same in its package's folder.
set(programs onnx-compile onnx-run onnxgen)
target_sources(onnx-compile PRIVATE cmake/OlderGlibc.cpp)
target_sources(onnxgen PRIVATE cmake/OlderGlibc.cpp)
# A wheel must run where the system's C++ library is older than the compiler's.
foreach(target IN LISTS programs ITEMS onnxrule_python)
  if(TARGET ${target})
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--exclude-libs=libstdc++.a)
  endif()
endforeach()
install(TARGETS ${programs} EXPORT onnxruleTargets)
install(FILES runtime/include/onnxrule.h TYPE INCLUDE)

# The files that `onnx-compile --rules` reads. The build folder may have them as links, which must not stay links.
install(CODE "set(built \"${PROJECT_BINARY_DIR}\")")
install(CODE [[
  file(GLOB_RECURSE names FOLLOW_SYMLINKS RELATIVE "${built}" "${built}/share/onnxrule/*")
  foreach(name IN LISTS names)
    file(REAL_PATH "${built}/${name}" source)
    cmake_path(GET name PARENT_PATH folder)
    file(INSTALL "${source}" DESTINATION "${CMAKE_INSTALL_PREFIX}/${folder}")
  endforeach()
]])

include(CMakePackageConfigHelpers)
write_basic_package_version_file(onnxruleConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(EXPORT onnxruleTargets NAMESPACE onnxrule:: DESTINATION lib/cmake/onnxrule)
install(FILES cmake/onnxruleConfig.cmake "${PROJECT_BINARY_DIR}/onnxruleConfigVersion.cmake"
        DESTINATION lib/cmake/onnxrule)

# The notices of what NOTICE lists. Debian's refer to the long licences, which lie apart.
set(notices share/doc/onnxrule/third-party)
install(FILES LICENSE NOTICE DESTINATION share/doc/onnxrule)
foreach(package IN ITEMS llvm-22-dev libprotobuf-dev tao-pegtl-dev libzstd-dev libfast-float-dev libdragonbox-dev
        libutf8proc-dev libre2-dev libstdc++6 libjpeg62-turbo-dev libpng-dev libtiff-dev libwebp-dev libopenjp2-7-dev
        libdeflate-dev zlib1g-dev libvulkan-dev libgoogle-perftools-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${notices} RENAME ${package}.txt OPTIONAL)
endforeach()
foreach(licence IN ITEMS Apache-2.0 GPL-3)
  install(FILES /usr/share/common-licenses/${licence} DESTINATION ${notices} OPTIONAL)
endforeach()

# All that is installed, without the tools that only tests use.
add_custom_target(installed-files)
add_dependencies(installed-files ${programs})
if(SKBUILD)
  add_dependencies(installed-files onnxrule_python)
  install(TARGETS onnxrule_python DESTINATION .)
  install(FILES runtime/python/onnxrule_programs.py DESTINATION "${SKBUILD_PLATLIB_DIR}")
endif()

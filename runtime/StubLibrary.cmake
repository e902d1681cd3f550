# Writes assembly that defines the public symbols of the shared library LIBRARY at their default versions, and the
# version script to link it with. Models link against the result, so compiling one needs no C toolchain.
#   cmake -DNM=... -DLIBRARY=libc.so.6 -DOUTPUT=stem -P StubLibrary.cmake
execute_process(COMMAND "${NM}" --dynamic --defined-only "${LIBRARY}" OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[A-Za-z] [A-Za-z0-9_]+@@GLIBC_[0-9.]+" symbols "${listing}")

set(assembly ".data\n")
set(versions "")
foreach(symbol IN LISTS symbols)
  string(REGEX MATCH "(.) (.+)@@(.+)" _ "${symbol}")
  set(name "${CMAKE_MATCH_2}")
  set(version "${CMAKE_MATCH_3}")
  set(type object)
  if(CMAKE_MATCH_1 MATCHES "[TWi]")
    set(type function)
  endif()
  string(APPEND assembly ".globl ${name}\n.type ${name}, %${type}\n${name}: .byte 0\n")
  string(APPEND names_${version} "  ${name};\n")
  list(APPEND versions "${version}")
endforeach()

list(REMOVE_DUPLICATES versions)
set(script "")
foreach(version IN LISTS versions)
  string(APPEND script "${version} {\n${names_${version}}};\n")
endforeach()
file(WRITE "${OUTPUT}.s" "${assembly}")
file(WRITE "${OUTPUT}.map" "${script}")

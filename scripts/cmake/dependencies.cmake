# Sets `codec`, `dependency_headers`, `dependency_libraries`, pkg-config's `dependency_modules`, and
# `optional_libraries`, which names those that were found.
if(TRACEFIX_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a .tbd)
endif()

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_path(CJSON_INCLUDE_DIR cjson/cJSON.h)
find_library(CJSON_LIBRARY cjson)
if(NOT CJSON_INCLUDE_DIR OR NOT CJSON_LIBRARY)
  message(FATAL_ERROR "cJSON was not found. Install it with `apt install libcjson-dev`, `brew install "
                      "cjson` or, without root, `conda install -c conda-forge cjson`. A wheel from "
                      "scripts/wheel needs no library.")
endif()
set(codec zlib)
set(dependency_modules "libcjson zlib")
set(dependency_headers ${CJSON_INCLUDE_DIR} ${ZLIB_INCLUDE_DIRS})
set(dependency_libraries ${CJSON_LIBRARY} ${ZLIB_LIBRARIES} ${CMAKE_THREAD_LIBS_INIT} m)

if(TRACEFIX_ISAL)
  find_path(ISAL_INCLUDE_DIR isa-l/igzip_lib.h)
  find_library(ISAL_LIBRARY isal)
  if(ISAL_INCLUDE_DIR AND ISAL_LIBRARY)
    set(codec isal)
    string(APPEND dependency_modules " libisal")
    list(APPEND dependency_headers ${ISAL_INCLUDE_DIR})
    list(PREPEND dependency_libraries ${ISAL_LIBRARY})
  endif()
endif()
message(STATUS "tracefix: gzip through ${codec}")

# optional_library(NAME HEADER h LIBRARIES l... MODULE m WITHOUT text): if the option TRACEFIX_NAME
# is on and all is found, links the libraries in the order given and defines TRACEFIX_NAME.
function(optional_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;MODULE;WITHOUT" LIBRARIES)
  if(TRACEFIX_${name})
    find_path(${name}_INCLUDE_DIR ${arg_HEADER})
    foreach(library ${arg_LIBRARIES})
      string(TOUPPER ${library}_LIBRARY variable)
      find_library(${variable} ${library})
      list(APPEND paths ${${variable}})
    endforeach()
  endif()
  if(NOT TRACEFIX_${name} OR NOT ${name}_INCLUDE_DIR OR paths MATCHES -NOTFOUND)
    if(TRACEFIX_${name} AND TRACEFIX_COMPLETE)
      message(FATAL_ERROR "TRACEFIX_COMPLETE is on, but this would be without ${arg_WITHOUT}. "
                          "Found: ${${name}_INCLUDE_DIR};${paths}")
    endif()
    message(STATUS "tracefix: without ${arg_WITHOUT}")
    return()
  endif()
  add_compile_definitions(TRACEFIX_${name})
  set(optional_libraries ${optional_libraries} ${name} PARENT_SCOPE)
  set(dependency_modules "${dependency_modules} ${arg_MODULE}" PARENT_SCOPE)
  set(dependency_headers ${dependency_headers} ${${name}_INCLUDE_DIR} PARENT_SCOPE)
  set(dependency_libraries ${paths} ${dependency_libraries} PARENT_SCOPE)
endfunction()

optional_library(ZSTD HEADER zstd.h LIBRARIES zstd MODULE libzstd
                 WITHOUT "libzstd, so .zst traces are named but not read")
# A static libarchive brings along none of what its zip reader and its filters call.
if(TRACEFIX_STATIC AND APPLE)
  set(TRACEFIX_ARCHIVE_NEEDS lz4 lzma bz2 iconv CACHE STRING "What a static libarchive links")
elseif(TRACEFIX_STATIC)
  set(TRACEFIX_ARCHIVE_NEEDS lz4 lzma bz2 nettle CACHE STRING "What a static libarchive links")
endif()
optional_library(ARCHIVE HEADER archive.h LIBRARIES archive ${TRACEFIX_ARCHIVE_NEEDS} MODULE libarchive
                 WITHOUT "libarchive, so zip, tar, xz and bzip2 are named but not read")
optional_library(SQLITE HEADER sqlite3.h LIBRARIES sqlite3 MODULE sqlite3
                 WITHOUT "SQLite, so `export` writes no database")
optional_library(LIBEVENT HEADER event2/http.h LIBRARIES event_extra event_core
                 MODULE "libevent_extra libevent_core" WITHOUT "libevent, so `view` serves nothing")

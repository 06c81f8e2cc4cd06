# The installed library, the files that find it, and the packages.
include(CMakePackageConfigHelpers)

install(TARGETS tracefix)
install(FILES docs/tracefix.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES scripts/completions/tracefix.bash RENAME tracefix
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
set(TRACEFIX_ZSH_DIR ${CMAKE_INSTALL_DATADIR}/zsh/site-functions CACHE STRING
    "Where the zsh completion goes; Debian's packages use share/zsh/vendor-completions")
install(FILES scripts/completions/_tracefix DESTINATION ${TRACEFIX_ZSH_DIR})
install(FILES README.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN tracefix.1 EXCLUDE)

if(TRACEFIX_LICENSES)
  install(DIRECTORY ${TRACEFIX_LICENSES}/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses)
endif()

# The library needs GNU's objcopy.
if(NOT TRACEFIX_STATIC AND NOT APPLE)
  # One object in which only tracefix_* is global, so that short internal names such as `fail`
  # cannot clash with a program's own.
  add_custom_command(OUTPUT tracefix.o
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o tracefix.o $<TARGET_OBJECTS:tracefix_objects>
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=tracefix_* tracefix.o
    DEPENDS tracefix_objects $<TARGET_OBJECTS:tracefix_objects>
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(tracefix_library STATIC ${CMAKE_CURRENT_BINARY_DIR}/tracefix.o)
  set_target_properties(tracefix_library PROPERTIES
    OUTPUT_NAME tracefix EXPORT_NAME tracefix LINKER_LANGUAGE C)
  target_link_libraries(tracefix_library INTERFACE ${dependency_libraries})
  target_include_directories(tracefix_library INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  install(TARGETS tracefix_library EXPORT tracefix)
  install(DIRECTORY include/tracefix TYPE INCLUDE)

  set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/tracefix)
  install(EXPORT tracefix NAMESPACE tracefix:: FILE tracefixConfig.cmake
          DESTINATION ${package_directory})
  # The C interface has only grown since version 1, so a program that asks for that one builds.
  write_basic_package_version_file(tracefixConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${PROJECT_BINARY_DIR}/tracefixConfigVersion.cmake DESTINATION ${package_directory})

  # Relative to the file itself, since a tarball may be unpacked anywhere.
  file(RELATIVE_PATH relative_includedir
       ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(scripts/cmake/tracefix.pc.in tracefix.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/tracefix.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The tracefix project")
set(CPACK_PACKAGE_FILE_NAME tracefix-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libarchive-dev, libcjson-dev, libevent-dev, libisal-dev, libsqlite3-dev, libzstd-dev, zlib1g-dev")
set(CPACK_STRIP_FILES ON)
if(TRACEFIX_STATIC)
  set(CPACK_GENERATOR TGZ)
  string(APPEND CPACK_PACKAGE_FILE_NAME -static)
endif()
include(CPack)

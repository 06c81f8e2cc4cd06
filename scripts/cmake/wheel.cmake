# What a wheel holds beside the Python package: the program, and the licences of what it links.
install(TARGETS tracefix DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
if(TRACEFIX_LICENSES)
  install(DIRECTORY ${TRACEFIX_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT wheel)
endif()

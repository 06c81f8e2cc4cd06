# What a wheel holds beside the Python package: the program, what an agent reads, and the licences of what it links.
install(TARGETS tracefix DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
install(FILES docs/SKILL.md docs/report.schema.json DESTINATION tracefix COMPONENT wheel)
if(TRACEFIX_LICENSES)
  install(DIRECTORY ${TRACEFIX_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT wheel)
endif()

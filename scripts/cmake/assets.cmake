# Writes html_assets.h, which holds the page's style sheet and scripts as arrays of bytes.

# append_asset(NAME FILE...): the files one after the other, as a string that ends in NUL.
function(append_asset name)
  string(APPEND assets "static const unsigned char ${name}[] = {")
  foreach(path ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND assets "${bytes}\n")
  endforeach()
  set(assets "${assets}0};\n" PARENT_SCOPE)
endfunction()

# The scripts only declare things until the document has loaded, so their order does not matter.
file(GLOB scripts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/web/*.js)
list(FILTER scripts EXCLUDE REGEX "/types\\.js$")
set(assets "/* Made by scripts/cmake/assets.cmake. */\n")
append_asset(page_css ${PROJECT_SOURCE_DIR}/src/web/page.css)
append_asset(page_js ${scripts})
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/generated/html_assets.h CONTENT "${assets}")

/* The protobuf readers, the salvage and the conversion. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    if (starts_archive(input))
        return 0;
    struct settings settings = {"infer-steps", 0, "host.xplane.pb"};
    struct result salvaged = run_on(TRACEFIX_REPAIR, input, settings);
    if (salvaged.file->form == FORM_XPLANE && salvaged.output.size > 0) {
        struct result checked = run_on(TRACEFIX_CHECK, buffer_slice(&salvaged.output),
                                       (struct settings){.name = settings.name});
        expect(checked.file->shown.events == salvaged.file->shown.events,
               "a salvage keeps every whole event");
        expect(count_of(&checked, RULE_TRUNCATED_XPLANE) + count_of(&checked, RULE_INVALID_UTF8) +
                       count_of(&checked, RULE_NUL_TAIL) ==
                   0,
               "a salvage is sound");
        result_free(&checked);
    }
    result_free(&salvaged);

    struct result converted =
        run_on(TRACEFIX_REPAIR, input, (struct settings){"for=perfetto", 0, settings.name});
    expect(converted.output.size == 0 || is_strict_json(&converted.output),
           "a conversion is strict JSON");
    result_free(&converted);
    summarize(input, settings);
    return 0;
}

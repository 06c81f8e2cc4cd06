/* The JSON reader and the whole repair. The input's length picks the options. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const choices[] = {"for=tensorboard", "for=perfetto", "for=hta rank=3",
                                          "for=tensorboard infer-steps", "steps=3-4 drop=ac2g"};
    struct slice input = {(const char *)data, size};
    struct settings settings = {choices[size % COUNT_OF(choices)]};
    struct result first = run_on(TRACEFIX_REPAIR, input, settings);
    bool is_json = first.file->form == FORM_ARRAY || first.file->form == FORM_OBJECT;

    struct result in_pieces =
        run_on(TRACEFIX_REPAIR, input, (struct settings){settings.options, 7 + size % 200});
    expect(!is_json || (slice_equal(buffer_slice(&first.output), buffer_slice(&in_pieces.output)) &&
                        (first.output.size == 0 || same_findings(&first, &in_pieces))),
           "nothing depends on the size of a read");
    result_free(&in_pieces);

    if (is_json && first.output.size > 0) {
        expect(is_strict_json(&first.output), "a repair writes strict JSON");
        struct result second = run_on(TRACEFIX_REPAIR, buffer_slice(&first.output), settings);
        expect(settings.options[0] != 'f' ||
                   slice_equal(buffer_slice(&first.output), buffer_slice(&second.output)),
               "a second repair changes nothing");
        result_free(&second);
    }
    result_free(&first);
    summarize(input, (struct settings){0});
    return 0;
}

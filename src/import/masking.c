#include "import/masking.h"

#include "privacy/mask.h"

static bool has_private_name(const struct names *names, struct buffer *scratch)
{
    for (uint32_t i = 0; i < names->ends.count; i++) {
        scratch->size = 0;
        if (mask_text(scratch, names_get(names, i)))
            return true;
    }
    return false;
}

/* Fills `numbers` with the place of each name among the masked ones. */
static bool add_masked(const struct names *names, struct names *masked, uint32_t *numbers,
                       struct buffer *scratch)
{
    for (uint32_t i = 0; i < names->ends.count; i++) {
        scratch->size = 0;
        mask_text(scratch, names_get(names, i));
        numbers[i] = names_add(masked, buffer_slice(scratch));
        if (numbers[i] == NONE)
            return false;
    }
    return true;
}

bool mask_names(struct trace *trace)
{
    struct buffer scratch = {0};
    struct names masked = {0};
    uint32_t *numbers = NULL;
    bool ok = true;
    if (trace->has_names && has_private_name(&trace->names, &scratch)) {
        numbers = calloc(trace->names.ends.count, sizeof *numbers);
        ok = numbers && add_masked(&trace->names, &masked, numbers, &scratch);
    }
    ok = ok && !scratch.failed;
    if (ok && numbers) {
        VECTOR_EACH (uint32_t, name, &trace->span_names)
            *name = numbers[*name];
        names_free(&trace->names);
        trace->names = masked;
    } else {
        names_free(&masked);
    }
    free(numbers);
    buffer_free(&scratch);
    return ok;
}

#include "run/side_profile.h"

bool side_profile_load(struct side_profile *side, const struct input_file *input,
                       struct error *error)
{
    /* Its bytes are no part of the progress that is shown. */
    side->meter.cancelled = input->invocation->meter.cancelled;
    side->defaults.edits.rank = -1;
    side->unreported = (struct findings){
        .options = side->is_converted ? options_of(input) : &side->defaults,
        .target = side->is_converted ? TARGET_PERFETTO : TARGET_TENSORBOARD,
    };
    side->profile = (struct profile){
        .findings = &side->unreported,
        .error = error,
        .needs = side->needs,
        .where.path = side->path,
        .source = &side->source,
    };
    return source_open_either(&side->source, side->path, side->packed, &side->meter, error) &&
           profile_load(&side->profile) && (!side->unreported.failed || fail_memory(error));
}

void side_profile_free(struct side_profile *side)
{
    profile_free(&side->profile);
    findings_free(&side->unreported);
    source_close(&side->source);
}

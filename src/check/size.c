/* A trace that is too large for its viewer, and the options that would make it fit. */
#include <inttypes.h>

#include "base/text.h"
#include "check/viewer/viewer.h"

static bool is_dispensable(struct slice category)
{
    static const char *const categories[] = {"python_function", "cpu_instant_event", "ac2g",
                                             "fwdbwd",          "cuda_sync",         NULL};
    return slice_index(category, categories) >= 0;
}

/* Names the largest categories, and collects those that the Overview does not need. */
static double list_largest(const struct json_notes *notes, struct buffer *shares,
                           struct buffer *dispensable)
{
    uint64_t bytes[MAX_CATEGORIES] = {0};
    uint64_t total = notes->category_bytes[MAX_CATEGORIES] + 1;
    for (size_t i = 0; i < notes->categories.ends.count; i++)
        total += bytes[i] = notes->category_bytes[i];
    double saved = 0;
    for (int place = 0; place < 4; place++) {
        uint32_t largest = 0;
        for (uint32_t i = 1; i < MAX_CATEGORIES; i++)
            largest = bytes[i] > bytes[largest] ? i : largest;
        if (bytes[largest] == 0)
            break;
        struct slice name = names_get(&notes->categories, largest);
        double share = (double)bytes[largest] / (double)total;
        buffer_printf(shares, "%s%s %.0f%%", place ? ", " : "", name.size ? name.at : "no category",
                      100 * share);
        if (is_dispensable(name)) {
            buffer_printf(dispensable, "%s%s", saved > 0 ? "," : "", name.at);
            saved += share;
        }
        bytes[largest] = 0;
    }
    return saved;
}

void check_size(struct json_check *check, uint64_t size)
{
    const struct trace *trace = check->trace;
    uint64_t limit = viewer_of(check->findings->target)->size_limit;
    if (size <= limit)
        return;
    uint64_t comfortable = limit / 5 * 4;
    struct buffer shares = {0};
    struct buffer dispensable = {0};
    struct buffer flags = {0};
    double saved = list_largest(check->notes, &shares, &dispensable);
    size_t fitting = (size_t)((double)check->plan.step_count * (double)comfortable / (double)size);
    if ((1 - saved) * (double)size <= (double)limit)
        buffer_printf(&flags, "--drop %s, or ", buffer_text(&dispensable));
    if (fitting > 0 && trace->steps.items[0].number <= trace->steps.items[fitting - 1].number)
        buffer_printf(&flags, "--steps %" PRId64 "-%" PRId64 ", or ", trace->steps.items[0].number,
                      trace->steps.items[fitting - 1].number);
    if (check->plan.step_count > 1 || (check->plan.step_count == 0 && is_pytorch(check)))
        buffer_printf(&flags, "%s--split %" PRIu64 "MB",
                      check->plan.step_count ? "" : "--infer-steps ", comfortable / 1000000);
    else
        buffer_puts(&flags, "--drop and the largest categories");
    findings_add(check->findings, RULE_TOO_LARGE, ONCE, NULL,
                 "%s of JSON is past the %s that the viewer can show (%s); repair with %s",
                 format_size(size).text, format_size(limit).text, buffer_text(&shares),
                 buffer_text(&flags));
    buffer_free(&shares);
    buffer_free(&dispensable);
    buffer_free(&flags);
}

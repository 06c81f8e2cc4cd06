/* What a summary says of FLOPs, and of the kernels in graphs. */
#include "report/digest.h"
#include "report/page.h"

static void describe_rate(const struct table *flops, struct buffer *text)
{
    double share = table_number(flops, 0, "share_of_peak");
    const char *device = table_text(flops, 0, "device");
    buffer_printf(text, "Over the whole step: %s",
                  format_flop_rate(table_number(flops, 0, "rate")).text);
    if (!isnan(share))
        buffer_printf(text, ", %s of the peak%s%s%s", format_share(share).text,
                      *device ? " of " : "", device,
                      share > 1 ? ", which is more than is possible" : "");
    buffer_printf(text, ". Formulas cover %s of the time at work; recomputation counts%s.",
                  format_share(table_number(flops, 0, "coverage")).text,
                  table_number(flops, 0, "halved") > 0 ? ", and causal attention as half" : "");
}

void page_add_flops(struct page *page, const struct measured *measured, bool is_asked_for)
{
    const struct table *flops = &measured->tables[TABLE_FLOPS];
    if (table_rows(flops) == 0)
        return;
    /* How far kernels are from the peak matters only once they fill the step. */
    bool is_busy = measured->average[PART_KERNEL] > measured->average[METRIC_STEP] / 2;
    bool has_share = !isnan(table_number(flops, 0, "share_of_peak"));
    if (!is_asked_for && !is_busy && !has_share)
        return;
    struct buffer text = {0};
    /* A page gives it unasked, and a rate that rests on a small part of the work would mislead. */
    if (table_number(flops, 0, "rate") > 0 &&
        (!page->lists_all || table_number(flops, 0, "coverage") >= 0.5))
        describe_rate(flops, &text);
    if (!has_share)
        buffer_printf(&text, "%sNo share of the peak: %s.", text.size > 0 ? " " : "",
                      table_text(flops, 0, "withheld"));
    page_add_text(page, TONE_PLAIN, &text);
}

void page_add_graph_matches(struct page *page, const struct measured *measured)
{
    const struct table *graphs = &measured->tables[TABLE_GRAPHS];
    double kernels = 0;
    double matched = 0;
    for (size_t row = 0; row < table_rows(graphs); row++) {
        kernels += table_number(graphs, row, "kernels");
        matched += table_number(graphs, row, "matched");
    }
    /* A summary of an earlier release does not say. */
    if (!(kernels > 0 && kernels < 1e15 && matched >= 0 && matched <= kernels))
        return;
    struct buffer text = {0};
    buffer_printf(&text, "%s of the %s in graphs matched an eager run or a capture%s.",
                  format_number((uint64_t)matched).text,
                  format_count((uint64_t)kernels, "kernel").text,
                  matched > 0 ? "" : "; --graphs-from takes one of the same work");
    page_add_text(page, TONE_SOFT, &text);
}

#include "check/overflow.h"

/* Spans of one thread keep this many nanoseconds apart, so that no rounding makes them cross. */
#define MARGIN 2

static void swap(struct overflow_thread *a, struct overflow_thread *b)
{
    struct overflow_thread held = *a;
    *a = *b;
    *b = held;
}

static void sift_down(struct overflow_thread *heap, size_t count)
{
    for (size_t at = 0, child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1].busy_until < heap[child].busy_until;
        if (heap[at].busy_until <= heap[child].busy_until)
            return;
        swap(&heap[at], &heap[child]);
    }
}

static void sift_up(struct overflow_thread *heap, size_t at)
{
    for (; at > 0 && heap[at].busy_until < heap[(at - 1) / 2].busy_until; at = (at - 1) / 2)
        swap(&heap[at], &heap[(at - 1) / 2]);
}

/* Makes `current` a thread on which nothing is open when the span starts. */
static bool take_free_thread(struct overflow *overflow, struct range span)
{
    struct overflow_thread *soonest = overflow->threads.items;
    overflow->open.count = 0;
    if (overflow->threads.count > 0 && soonest->busy_until + MARGIN < span.start) {
        overflow->current = soonest->number;
        soonest->busy_until = span.end;
        sift_down(soonest, overflow->threads.count);
        return true;
    }
    overflow->current = (uint32_t)overflow->threads.count;
    if (!VECTOR_PUSH(&overflow->threads, (struct overflow_thread){span.end, overflow->current}))
        return false;
    sift_up(overflow->threads.items, overflow->current);
    return true;
}

uint32_t overflow_place(struct overflow *overflow, struct range span)
{
    range_list *open = &overflow->open;
    bool is_in_order = open->count > 0 && VECTOR_LAST(open).start <= span.start;
    while (open->count > 0 && VECTOR_LAST(open).end + MARGIN < span.start)
        open->count--;
    bool nests = is_in_order && open->count > 0 && span.end + MARGIN < VECTOR_LAST(open).end;
    if (!nests && !take_free_thread(overflow, span))
        return NONE;
    return VECTOR_PUSH(open, span) ? overflow->current : NONE;
}

void overflow_free(struct overflow *overflow)
{
    free(overflow->threads.items);
    free(overflow->open.items);
    *overflow = (struct overflow){0};
}

/*
 * --align-clocks between hosts. A rank's offset shows only beside the others, so all are read
 * first.
 */
#include "run/run.h"

typedef VECTOR(int64_t) shift_list;

/* Adds the run's files to a map from the hash of a path to its place among the `shifts`. */
static bool note_run(const struct run *run, struct map *positions, shift_list *shifts)
{
    const struct table *ranks = &run->ranks->ranks;
    struct map rows = {0};
    bool ok = true;
    for (uint32_t row = 0; ok && row < table_rows(ranks); row++)
        ok = map_put(&rows, (uint64_t)table_number(ranks, row, "rank"), row);
    for (const struct file_report *file = run->files; ok && file < run->files + run->count;
         file++) {
        uint32_t row = map_get(&rows, (uint64_t)file_rank(file));
        double offset = row == NONE ? (double)NAN : table_number(ranks, row, "clock_offset");
        if (fabs(offset) < (double)DAY * 365)
            ok = map_put(positions, hash_bytes(slice_of(file->path)), (uint32_t)shifts->count) &&
                 VECTOR_PUSH(shifts, -(int64_t)round(offset / MICROSECOND) * MICROSECOND);
    }
    map_free(&rows);
    return ok;
}

bool find_clock_shifts(struct job *job, const char *const *paths, size_t count)
{
    const struct inventory *inventory = job->inventory;
    /* A pipe cannot be read twice, and one file has no other to be compared with. */
    struct stat status;
    for (size_t i = 0; i < count; i++)
        if (stat(paths[i], &status) != 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
            inventory->entries.count < 2)
            return true;
    struct tracefix_options options = {
        .target = TARGET_UNSET, .rank = -1, .shards = 1, .jobs = job->options->jobs};
    struct tracefix_report *scan = tracefix_run(TRACEFIX_SCAN, paths, count, &options);
    struct map positions = {0};
    shift_list shifts = {0};
    job->clock_shifts = calloc(inventory->entries.count, sizeof *job->clock_shifts);
    bool ok = scan && job->clock_shifts;
    for (struct run run = {0}; ok && report_next_run(scan, &run);)
        ok = !run.ranks || run.ranks->skewed_rank < 0 || note_run(&run, &positions, &shifts);
    for (size_t i = 0; ok && i < inventory->entries.count; i++) {
        uint32_t position =
            map_get(&positions, hash_bytes(slice_of(inventory->entries.items[i].path)));
        job->clock_shifts[i] = position < shifts.count ? shifts.items[position] : 0;
    }
    map_free(&positions);
    free(shifts.items);
    tracefix_report_free(scan);
    return ok;
}

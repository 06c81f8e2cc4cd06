#include "analyze/kernel_classes.h"

#include "analyze/measurement.h"
#include "json/event.h"
#include "json/value.h"

const char *const kernel_class_names[] = {
    "matmul",    "convolution", "attention", "normalization", "elementwise", "reduction",
    "embedding", "optimizer",   "layout",    "communication", "other",       NULL};

static const struct row {
    enum evidence_sort { BY_NAME_ALWAYS, BY_OPERATOR, BY_NAME } sort;
    enum kernel_class class;
    const char *pattern;
} rows[] = {
#define ALWAYS(class, pattern) {BY_NAME_ALWAYS, CLASS_##class, pattern},
#define OPERATOR(class, pattern) {BY_OPERATOR, CLASS_##class, pattern},
#define KERNEL(class, pattern) {BY_NAME, CLASS_##class, pattern},
#include "analyze/kernel_classes.def"
#undef KERNEL
#undef OPERATOR
#undef ALWAYS
};

/* Each holds a word of the table by accident: Gemma is no GEMM, and Hadamard no Adam. */
static const char *const misleading_words[] = {"gemma", "Gemma", "fbgemm", "hadamard", "Hadamard"};

static enum kernel_class match_rows(enum evidence_sort sort, struct slice name)
{
    char lower[256];
    name.size = MIN(name.size, sizeof lower);
    for (size_t i = 0; i < name.size; i++)
        lower[i] = (char)(is_letter(name.at[i]) ? name.at[i] | 0x20 : name.at[i]);
    for (size_t i = 0; i < COUNT_OF(misleading_words); i++) {
        const char *word = misleading_words[i];
        for (const char *at = name.at;
             (at = slice_find(slice_between(at, name.at + name.size), word)); at += strlen(word))
            memset(lower + (at - name.at), '_', strlen(word));
    }
    for (size_t i = 0; name.size > 0 && i < COUNT_OF(rows); i++)
        if (rows[i].sort == sort && name_matches((struct slice){lower, name.size}, rows[i].pattern))
            return rows[i].class;
    return CLASS_OTHER;
}

/* The ranks of a job have the same kernels, so each thread remembers its latest answers. */
static enum kernel_class look_up(enum evidence_sort sort, struct slice name)
{
    static _Thread_local struct remembered names[1024];
    struct remembered *known;
    if (!recall(names, COUNT_OF(names), hash_pair(sort, hash_bytes(name)), &known))
        known->answer = match_rows(sort, name);
    return known->answer;
}

/* "foreach_add" for "aten::_foreach_add_", and "MatMul" for TensorFlow's "dense/MatMul:MatMul". */
static struct slice bare_operation(struct slice name)
{
    size_t start = name.size;
    while (start > 0 && name.at[start - 1] != ':')
        start--;
    while (start < name.size && name.at[start] == '_')
        start++;
    name = slice_from(name, start);
    slice_strip(&name, "_");
    return name;
}

enum kernel_class class_of_kernel(struct slice symbol, struct slice operation)
{
    struct short_string name = kernel_function(symbol);
    enum kernel_class class = look_up(BY_NAME_ALWAYS, slice_of(name.text));
    if (class != CLASS_OTHER)
        return class;
    class = look_up(BY_OPERATOR, bare_operation(operation));
    enum kernel_class by_name = look_up(BY_NAME, slice_of(name.text));
    /*
     * A library's own operator may be a whole layer, whose GEMMs no aten::mm stands above. Only in
     * attention and convolution are they part of what the operator's name says.
     */
    bool is_gemm_of_layer = by_name == CLASS_MATMUL && !slice_starts(operation, "aten::") &&
                            class != CLASS_ATTENTION && class != CLASS_CONVOLUTION;
    return class == CLASS_OTHER || is_gemm_of_layer ? by_name : class;
}

static struct slice operation_of(const struct measurement *measurement, const struct span *kernel)
{
    const struct trace *trace = measurement->trace;
    if (!work_describes_itself(trace))
        return name_text(trace, location_of(measurement->structure, kernel).operation);
    struct slice arguments = arguments_of(&trace->arguments, span_position(trace, kernel));
    struct slice category = without_quotes(json_member(arguments, "hlo_category"));
    return category.size > 0 ? category : without_quotes(json_member(arguments, "tf_op"));
}

bool classify_kernels(struct measurement *measurement)
{
    const struct trace *trace = measurement->trace;
    measurement->classes = malloc(trace->device_ops.count + 1);
    struct map known = {0}; /* by the kernel's name and what stands for its operator */
    bool ok = measurement->classes;
    for (size_t i = 0; ok && i < trace->device_ops.count; i++) {
        const struct span *span = work_span(trace, &trace->device_ops.items[i]);
        uint32_t operation = work_describes_itself(trace)
                                 ? argument_set_of(&trace->arguments, span_position(trace, span))
                                 : location_of(measurement->structure, span).operation;
        uint64_t key = (uint64_t)span_name(trace, span) << 32 | operation;
        uint32_t class = communicates(measurement, span) ? CLASS_COMMUNICATION
                         : !span_is(span, KERNEL_KINDS)  ? CLASS_OTHER
                                                         : map_get(&known, key);
        if (class == NONE) {
            class = class_of_kernel(name_text(trace, span_name(trace, span)),
                                    operation_of(measurement, span));
            ok = map_put(&known, key, class);
        }
        measurement->classes[i] = (uint8_t) class;
    }
    map_free(&known);
    return ok;
}

static const struct column columns[] = {
    {"name", "Class of kernel", UNIT_TEXT},
    {"calls", "Calls", UNIT_COUNT},
    {"time", "Time", UNIT_TIME},
    {"share", "Of all kernels", UNIT_SHARE},
};
const struct table_type classes_table = {"classes", "Classes of kernel", COLUMNS(columns),
                                         .brief = 4};

bool measure_classes(struct measurement *measurement)
{
    const struct trace *trace = measurement->trace;
    if (!is_understood(trace))
        return true;
    uint64_t calls[CLASS_COUNT] = {0};
    double times[CLASS_COUNT] = {0};
    double all = 0;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops) {
        const struct span *span = work_span(trace, work);
        double time;
        if (span_is(span, KERNEL_KINDS) && runs_in_window(measurement, span, &time)) {
            calls[work_class(measurement, span)]++;
            times[work_class(measurement, span)] += time;
            all += time;
        }
    }
    struct ranked classes[CLASS_COUNT];
    ranking longest = {classes, 0, CLASS_COUNT};
    for (enum kernel_class class = 0; class < CLASS_COUNT; class ++)
        if (calls[class] > 0)
            classes[longest.count++] = (struct ranked){times[class], class};
    ranking_keep_top(&longest, CLASS_COUNT);
    VECTOR_EACH (const struct ranked, row, &longest)
        TABLE_ADD(table_of(measurement, TABLE_CLASSES),
                  TEXT(slice_of(kernel_class_names[row->item])), NUMBER(calls[row->item]),
                  NUMBER(row->weight), NUMBER(row->weight / MAX(all, 1)));
    return true;
}

/* Causes in words, and advice that rests on what the trace shows. */
#include "analyze/causes.h"
#include "analyze/kernel_names.h"

/* Graphs and fusion are worth the trouble only where launches hold this share of the window. */
#define WORTH_GRAPHS 0.2

const char *const cause_kind_names[CAUSE_KIND_COUNT] = {
    "kernel", "copy",     "communication", "gc",     "compile",     "input",
    "call",   "operator", "python",        "region", "unexplained", "launch-bound"};

/* Whether a name has any of the parts, which have commas between them. */
static bool mentions(struct slice name, const char *parts)
{
    struct slice list = slice_of(parts);
    for (struct slice part; slice_split(&list, ',', &part);)
        if (memmem(name.at, name.size, part.at, part.size))
            return true;
    return false;
}

/* These stages only hand on what other threads have made, so their own time is a wait. */
static bool only_waits(struct slice stage)
{
    return slice_ends(stage, "Prefetch") || slice_ends(stage, "Root") ||
           slice_ends(stage, "Model") || slice_find(stage, "MultiDevice");
}

static bool find_slowest_stage(struct evidence *evidence)
{
    const struct structure *structure = evidence->measurement->structure;
    const struct trace *trace = structure->trace;
    assert(trace->names.ends.count > 0);
    double *own = calloc(trace->names.ends.count, sizeof *own);
    if (!own)
        return false;
    /* Each stage's time, less that of the stages inside it. */
    for (size_t i = 0; i < structure->nodes.count; i++) {
        const struct tree_node *node = &structure->nodes.items[i];
        if (node->span_kind != KIND_DATASET_STAGE)
            continue;
        own[node->name] += evidence->measurement->tree.nodes[i].time;
        if (node->parent != NONE &&
            structure->nodes.items[node->parent].span_kind == KIND_DATASET_STAGE)
            own[structure->nodes.items[node->parent].name] -=
                evidence->measurement->tree.nodes[i].time;
    }
    double most = 0;
    for (uint32_t name = 0; name < trace->names.ends.count; name++) {
        if (own[name] > most && !only_waits(name_text(trace, name))) {
            evidence->slowest_stage = name;
            most = own[name];
        }
    }
    free(own);
    return true;
}

bool gather_evidence(struct evidence *evidence)
{
    const struct trace *trace = evidence->measurement->trace;
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        evidence->kinds |= track->kinds;
    for (uint32_t name = 0; trace->kernel_count > 0 && name < trace->names.ends.count; name++)
        evidence->has_reduced_precision |=
            mentions(name_text(trace, name), "bf16,BFloat16,bfloat16,fp16,f16,Half,__half,fp8,"
                                             "Float8,hgemm,h884,h1688,h16816,_BBS_,_HHS_,nvjet");
    evidence->slowest_stage = NONE;
    return !(evidence->kinds & KIND_BIT(KIND_DATASET_STAGE)) || find_slowest_stage(evidence);
}

void name_cause(const struct evidence *evidence, const struct cause *cause, struct buffer *out)
{
    const struct trace *trace = evidence->measurement->trace;
    struct slice name = shown_name(trace, cause->name);
    struct slice region = shown_name(trace, cause->context.region);
    if (cause->kind <= CAUSE_COMMUNICATION && !is_collective_name(name))
        buffer_puts(out, kernel_label(evidence->measurement, cause->name).text);
    else if (cause->kind == CAUSE_UNEXPLAINED)
        buffer_puts(out, *evidence->silence.text ? evidence->silence.text : "unrecorded");
    else if (cause->kind == CAUSE_COMPILE && trace->is_xla)
        buffer_add(out, slice_starts(region, "PjitFunction(") ? region : slice_of("XLA"));
    else if (cause->kind == CAUSE_COMPILE)
        buffer_puts(out, "torch.compile");
    else if (cause->kind == CAUSE_INPUT && cause->name == NONE)
        buffer_add(out, evidence->slowest_stage == NONE
                            ? slice_of("tf.data")
                            : shown_name(trace, evidence->slowest_stage));
    else if (cause->kind == CAUSE_LAUNCH_BOUND && cause->name == NONE)
        buffer_puts(out, "outside any region");
    else
        buffer_add(out, name.size > 0 ? name : slice_of("unnamed"));
}

static void describe_silence(const struct evidence *evidence, struct buffer *out)
{
    const struct measurement *measurement = evidence->measurement;
    const char *silence = evidence->silence.text;
    buffer_puts(out, is_understood(measurement->trace) ? "unexplained: nothing was recorded"
                                                       : "no span is open on the busiest thread");
    if (*silence)
        buffer_printf(out, ", mostly %s%s", slice_starts(slice_of(silence), "step") ? "in " : "",
                      silence);
}

static void describe_place(const struct trace *trace, const struct cause *cause, struct buffer *out)
{
    const struct context *context = &cause->context;
    bool under_operator = cause->kind == CAUSE_CALL && context->operation != NONE &&
                          context->operation != cause->name;
    if (under_operator)
        buffer_printf(out, ", under %.*s", SLICE_ARGS(shown_name(trace, context->operation)));
    /* TensorFlow and JAX mark their own insides as regions, and those tell a user nothing. */
    if (context->region != NONE && context->region != cause->name && !trace->is_xla)
        buffer_printf(out, "%s %.*s", under_operator ? " in" : ", under",
                      SLICE_ARGS(shown_name(trace, context->region)));
    if (context->source != NONE && context->source != cause->name)
        buffer_printf(out, ", at %.*s", SLICE_ARGS(shown_name(trace, context->source)));
}

void describe_cause(const struct evidence *evidence, const struct cause *cause, struct buffer *out)
{
    /* What comes before the name: where a device waits for the host, and where there is none. */
    static const struct {
        const char *waiting, *alone;
    } leads[CAUSE_KIND_COUNT] = {
        [CAUSE_KERNEL] = {NULL, "kernel "},
        [CAUSE_COPY] = {NULL, "copying, with no kernel running: "},
        [CAUSE_COMMUNICATION] = {NULL, "communication: "},
        [CAUSE_GC] = {"garbage collection: ", "garbage collection: "},
        [CAUSE_COMPILE] = {"compilation: ", "compilation: "},
        [CAUSE_INPUT] = {"input: ", "waiting for input: "},
        [CAUSE_CALL] = {"", "runtime call "},
        [CAUSE_OPERATOR] = {"operator ", "operator "},
        [CAUSE_PYTHON] = {"Python in ", "Python in "},
        [CAUSE_REGION] = {"code outside operators in ", "code outside operators in "},
        [CAUSE_LAUNCH_BOUND] = {"many short operators and launches ", ""},
    };
    const struct trace *trace = evidence->measurement->trace;
    if (cause->kind == CAUSE_UNEXPLAINED) {
        describe_silence(evidence, out);
        return;
    }
    /* Where kernels were lost, the device may have been busy after all. */
    bool waits = leads[cause->kind].waiting && (evidence->kinds & KERNEL_KINDS) &&
                 !why_device_time_is_wrong(&evidence->measurement->losses);
    if (!is_understood(trace))
        buffer_puts(out, "span ");
    else if (trace->is_xla && cause->kind == CAUSE_REGION)
        buffer_puts(
            out,
            waits ? format_short("the %s waits on host code in ", trace_backend(trace)->device).text
                  : "host code in ");
    else if (waits)
        buffer_printf(out, "the %s waits on %s", trace_backend(trace)->device,
                      leads[cause->kind].waiting);
    else
        buffer_puts(out, cause->kind == CAUSE_LAUNCH_BOUND ? leads[cause->kind].waiting
                                                           : leads[cause->kind].alone);
    if (cause->kind == CAUSE_LAUNCH_BOUND && cause->name != NONE)
        buffer_puts(out, "in ");
    name_cause(evidence, cause, out);
    describe_place(trace, cause, out);
}

static const char *advice_on_call(struct slice name)
{
    if (mentions(name, "HostAlloc,HostMalloc,MallocHost,HostRegister"))
        return "pinning memory is slow; reuse pinned buffers";
    if (mentions(name, "Free"))
        return "freeing device memory blocks; look for empty_cache(), or an allocator that runs "
               "out and frees its cache";
    if (mentions(name, "Malloc,MemAlloc"))
        return "the allocator is still growing; warm up for longer, or keep tensor sizes from "
               "changing";
    if (mentions(name, "Memcpy"))
        return "this copy blocks the host; use pinned memory with non_blocking=True, or keep the "
               "data on the device";
    if (mentions(name, "ModuleLoad,LibraryLoad,GetStreamPriorityRange,Init,CtxCreate,StreamCreate,"
                       "GetDeviceProperties"))
        return "this is start-up, not steady work; warm up before recording";
    if (mentions(name, "Synchronize"))
        return "the device has no work for this much of the wait; synchronise less often or, if it "
               "is one long wait, record from before its work is launched";
    if (mentions(name, "Launch"))
        return "a launch is this slow when its kernel is first loaded; warm up before recording";
    return NULL;
}

static const char *advice_on_input(const struct trace *trace, struct slice name)
{
    if (mentions(name, "_SingleProcess"))
        return "the DataLoader loads in the training process; give it num_workers";
    if (mentions(name, "_MultiProcessing"))
        return "its workers cannot keep up; make each sample cheaper, or raise num_workers if CPUs "
               "are free";
    if (name.size == 0)
        return "that stage of tf.data has the most time of its own; make it cheaper, cache it, or "
               "give it num_parallel_calls";
    return trace->is_xla ? "the input pipeline cannot keep up; give it more workers, or prefetch "
                           "further ahead"
                         : NULL;
}

static const char *advice_on_kernel(const struct evidence *evidence, struct slice name)
{
    if (slice_starts(name, "copy"))
        return "this moves data within the device; look for a change of layout or memory space, or "
               "a buffer that could be donated";
    if (!evidence->has_reduced_precision && mentions(name, "sgemm,scudnn,f32f32,_SB_"))
        return "it multiplies in 32 bits, and no kernel uses fewer; try mixed precision or TF32";
    return "the device is busy with it, so only a faster kernel or less work helps";
}

static const char *advice_on_operator(const struct evidence *evidence, struct slice name)
{
    const struct table *operators = table_of(evidence->measurement, TABLE_OPERATORS);
    for (size_t row = 0; (evidence->kinds & KERNEL_KINDS) && row < table_rows(operators); row++) {
        if (!slice_is(name, table_text(operators, row, "name")))
            continue;
        if (table_number(operators, row, "device_total") > 0)
            return "the host is slow to launch its work; call it less often, on larger inputs";
        /* What is launched into a graph's capture runs nothing yet. */
        return evidence->kinds & CAPTURE_KINDS ? NULL
               : slice_starts(name, "aten::empty")
                   ? "allocating is this slow while the allocator grows; warm up for longer"
                   : "it launches nothing, and runs while the device is idle; move it to the "
                     "device, or out of the step";
    }
    return NULL;
}

static const char *advice_on_copy(struct slice name)
{
    if (mentions(name, "Pageable"))
        return "the host's side is pageable memory; use pin_memory=True and non_blocking=True";
    return mentions(name, "HtoD,DtoH,H2D,D2H")
               ? "copy less, or copy on another stream while kernels run"
               : NULL;
}

/* The trace has no more to say, so the advice is how to record more. */
static const char *advice_on_silence(const struct evidence *evidence, const char *with_stacks)
{
    bool is_xla = evidence->measurement->trace->is_xla;
    if (!is_xla && !(evidence->kinds & OPERATOR_KINDS))
        return "the host was not recorded; add ProfilerActivity.CPU to activities";
    if (evidence->kinds & PYTHON_KINDS)
        return with_stacks;
    return is_xla ? "record with python_tracer_level=1 to see which Python ran"
                  : "record with with_stack=True to see which Python ran, or wrap suspects in "
                    "record_function";
}

static void advise_on_launches(const struct evidence *evidence, struct buffer *out)
{
    const struct measurement *measurement = evidence->measurement;
    const char *graphs = trace_backend(measurement->trace)->graphs;
    if (evidence->launch_bound < WORTH_GRAPHS * measurement->measured->window)
        return;
    buffer_printf(out, "launches hold %.0f%% in all, and no single one is to blame; ",
                  100 * evidence->launch_bound / measurement->measured->window);
    if (measurement->trace->is_xla)
        buffer_puts(out, "compile more of the step into one function, or enlarge the batch");
    else if (evidence->kinds & (KIND_BIT(KIND_GRAPH_LAUNCH) | CAPTURE_KINDS))
        buffer_puts(out,
                    "this work runs outside the job's graphs, so fuse it or move it into them");
    else
        buffer_printf(out, "try a larger batch%s%s",
                      graphs ? ", torch.compile or " : " or torch.compile", graphs ? graphs : "");
}

static const char *fixed_advice(const struct evidence *evidence, const struct cause *cause)
{
    const struct trace *trace = evidence->measurement->trace;
    struct slice name = name_text(trace, cause->name);
    switch (cause->kind) {
    case CAUSE_KERNEL:
        return advice_on_kernel(evidence, name);
    case CAUSE_COPY:
        return advice_on_copy(name);
    case CAUSE_COMMUNICATION:
        return "nothing hides it, and it includes any wait for a slower rank; a summary of all "
               "ranks tells the two apart";
    case CAUSE_GC:
        return "call gc.freeze() after set-up, or gc.disable() and collect at a step of your "
               "choice";
    case CAUSE_COMPILE:
        return trace->is_xla ? "warm up for longer; if it recurs, shapes change, and "
                               "JAX_LOG_COMPILES=1 shows which"
                             : "warm up for longer; if it recurs, TORCH_LOGS=recompiles says why";
    case CAUSE_INPUT:
        return advice_on_input(trace, name);
    case CAUSE_CALL:
        return advice_on_call(name);
    case CAUSE_OPERATOR:
        return advice_on_operator(evidence, name);
    case CAUSE_PYTHON:
        return has_trait(evidence->measurement->structure, cause->name, TRAIT_WAITS_FOR_RESULT)
                   ? "Python only waits here for a result, and the trace does "
                     "not show what delays it; record with host_tracer_level=3"
                   : NULL;
    case CAUSE_REGION:
        return advice_on_silence(evidence, NULL);
    case CAUSE_UNEXPLAINED:
        return advice_on_silence(evidence,
                                 "there are stacks, but none then; if the trace was trimmed, look "
                                 "at the whole one, and otherwise record more steps");
    default:
        return NULL;
    }
}

void advise_on_cause(const struct evidence *evidence, const struct cause *cause, struct buffer *out)
{
    /* Figures that are in doubt support no advice, and the findings say why they are. */
    if (evidence->measurement->measured->doubts[PART_OTHER])
        return;
    const char *advice = fixed_advice(evidence, cause);
    if (cause->kind == CAUSE_LAUNCH_BOUND)
        advise_on_launches(evidence, out);
    else if (advice)
        buffer_puts(out, advice);
}

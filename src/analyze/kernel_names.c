#include "analyze/kernel_names.h"

#define LONGEST_FUNCTION 76
#define LONGEST_NAME 56

static bool is_in_identifier(char byte)
{
    return is_alphanumeric(byte) || byte == '_';
}

/* Takes the next identifier off the text. False if there is none. */
static bool next_identifier(struct slice *text, struct slice *identifier)
{
    size_t start = 0;
    while (start < text->size && !is_in_identifier(text->at[start]))
        start++;
    size_t end = start;
    while (end < text->size && is_in_identifier(text->at[end]))
        end++;
    *identifier = (struct slice){text->at + start, end - start};
    *text = slice_from(*text, end);
    return identifier->size > 0;
}

/*
 * In the Itanium ABI, "_ZN5aiter7rmsnormI..." is aiter::rmsnorm<...>: each name follows its length.
 */
static struct slice function_of_mangled(struct slice symbol, struct slice *arguments)
{
    struct slice function = symbol;
    size_t at = strlen("_Z");
    while (at < symbol.size && is_one_of(symbol.at[at], "NL"))
        at++;
    while (at < symbol.size && is_digit(symbol.at[at])) {
        size_t length = 0;
        while (at < symbol.size && is_digit(symbol.at[at]) && length < symbol.size)
            length = 10 * length + (size_t)(symbol.at[at++] - '0');
        if (length == 0 || length > symbol.size - at)
            break;
        function = (struct slice){symbol.at + at, length};
        at += length;
        at += at < symbol.size && symbol.at[at] == 'L';
    }
    *arguments = slice_from(symbol, at);
    return function;
}

/* Takes the next name that follows its length off a mangled symbol. False if there is none. */
static bool next_mangled_name(struct slice *text, struct slice *name)
{
    for (size_t at = 0; at < text->size; at++) {
        /* Digits also number substitutions, as in "S3_", and give values, as in "Li128E". */
        bool is_value = at >= 2 && text->at[at - 2] == 'L';
        size_t length = 0;
        for (; at < text->size && is_digit(text->at[at]); at++)
            length = MIN(10 * length + (size_t)(text->at[at] - '0'), text->size);
        if (length > 0 && length <= text->size - at && !is_value && text->at[at] != '_') {
            *name = (struct slice){text->at + at, length};
            *text = slice_from(*text, at + length);
            return true;
        }
    }
    return false;
}

/* CUTLASS and Composable Kernel have one entry point, whose first class is the real kernel. */
static struct slice class_in(struct slice arguments, bool is_mangled)
{
    struct slice word;
    while (is_mangled ? next_mangled_name(&arguments, &word) : next_identifier(&arguments, &word)) {
        bool is_class = word.size > 3 && word.at[0] >= 'A' && word.at[0] <= 'Z';
        if ((is_class || slice_starts(word, "cutlass_")) && !slice_starts(arguments, "::"))
            return word;
    }
    return EMPTY_SLICE;
}

/* The template argument that says what a general kernel does, or nothing. */
static struct slice operation_in(struct slice arguments)
{
    /* These only pass an operation on. */
    static const char *const wrappers[] = {"BinaryFunctor",
                                           "AUnaryFunctor",
                                           "BUnaryFunctor",
                                           "ReduceOp",
                                           "gpu_kernel_impl",
                                           "gpu_kernel_impl_nocast",
                                           "gpu_index_kernel",
                                           "TensorAssignOp",
                                           "TensorMap",
                                           "TensorCwiseUnaryOp",
                                           "TensorCwiseBinaryOp",
                                           "BinaryOpListAlphaFunctor",
                                           NULL};
    for (struct slice word; next_identifier(&arguments, &word);) {
        bool names_operation = slice_find(word, "Functor") || slice_find(word, "_functor") ||
                               slice_find(word, "_kernel") || slice_ends(word, "Ops") ||
                               slice_ends(word, "Op") || slice_ends(word, "_op") ||
                               slice_ends(word, "KernelImpl") || slice_starts(word, "launch_");
        if (names_operation && slice_index(word, wrappers) < 0)
            return word;
    }
    return EMPTY_SLICE;
}

static bool is_entry_point(struct slice function)
{
    static const char *const names[] = {"kernel",        "Kernel", "Kernel2",
                                        "device_kernel", "kentry", NULL};
    return slice_index(function, names) >= 0;
}

static bool is_general(struct slice function)
{
    return slice_is(function, "reduce_kernel") || slice_is(function, "multi_tensor_apply_kernel") ||
           slice_is(function, "EigenMetaKernel") || slice_find(function, "elementwise_kernel");
}

/* Splits "void a::(anonymous namespace)::f<T>(U)" into "f" and "<T>(U)". */
static struct slice function_of(struct slice symbol, struct slice *arguments)
{
    size_t start = 0;
    size_t end = 0;
    for (; end < symbol.size && symbol.at[end] != '<'; end++) {
        struct slice rest = slice_from(symbol, end);
        if (slice_starts(rest, "(anonymous namespace)"))
            end += strlen("(anonymous namespace)") - 1;
        else if (rest.at[0] == '(')
            break;
        else if (slice_starts(rest, "::"))
            start = end + strlen("::");
        else if (slice_starts(rest, "void ") && end == 0)
            start = strlen("void ");
    }
    *arguments = slice_from(symbol, end);
    /* A space before the bracket shows prose, as in "Memcpy HtoD (Pageable -> Device)". */
    if (end <= start || (end < symbol.size && symbol.at[end - 1] == ' '))
        return symbol;
    return (struct slice){symbol.at + start, end - start};
}

/* Takes off a return type such as "std::enable_if<N == 8, void>::type ". */
static struct slice without_computed_type(struct slice symbol)
{
    const char *end =
        slice_starts(symbol, "std::enable_if<") ? slice_find(symbol, ">::type ") : NULL;
    return end ? slice_from(symbol, (size_t)(end - symbol.at) + strlen(">::type ")) : symbol;
}

/*
 * Tensile names a GEMM after hundreds of its settings. Its layout and types come first, as in
 * "Cijk_Alik_Bljk_BBS", and of the rest its tile says most.
 */
static struct short_string tensile_name(struct slice symbol, const char *tile_start)
{
    struct slice rest = slice_between(symbol.at, tile_start);
    struct slice word;
    for (int i = 0; i < 4; i++)
        slice_split(&rest, '_', &word);
    struct slice head = utf8_prefix(slice_between(symbol.at, rest.at), LONGEST_NAME / 2);
    slice_strip(&head, "_");
    rest = slice_between(tile_start + 1, symbol.at + symbol.size);
    slice_split(&rest, '_', &word);
    return format_short("%.*s_%.*s", SLICE_ARGS(head),
                        SLICE_ARGS(utf8_prefix(word, LONGEST_NAME / 2)));
}

static struct short_string cut_to(struct slice name, size_t size)
{
    if (name.size <= size)
        return format_short("%.*s", SLICE_ARGS(name));
    return format_short("%.*s...", SLICE_ARGS(utf8_prefix(name, size - strlen("..."))));
}

struct short_string kernel_function(struct slice symbol)
{
    slice_strip(&symbol, " [clone .kd]");
    slice_strip(&symbol, ".kd");
    symbol = without_computed_type(symbol);
    if (slice_starts(symbol, "Cijk_") && slice_find(symbol, "_MT"))
        return tensile_name(symbol, slice_find(symbol, "_MT"));
    bool is_mangled = slice_starts(symbol, "_Z");
    struct slice arguments;
    struct slice function =
        is_mangled ? function_of_mangled(symbol, &arguments) : function_of(symbol, &arguments);
    if (is_entry_point(function) && !slice_starts(arguments, "(")) {
        struct slice class = class_in(arguments, is_mangled);
        function = class.size > 0 ? class : function;
    }
    struct slice operation =
        is_general(function) && !is_mangled ? operation_in(arguments) : EMPTY_SLICE;
    if (operation.size == 0)
        return cut_to(function, LONGEST_FUNCTION);
    if (slice_find(function, "elementwise_kernel"))
        function = slice_of("elementwise");
    operation = utf8_prefix(operation, LONGEST_NAME - strlen("<>") - function.size);
    return format_short("%.*s<%.*s>", SLICE_ARGS(function), SLICE_ARGS(operation));
}

struct short_string short_kernel_name(struct slice symbol)
{
    return cut_to(slice_of(kernel_function(symbol).text), LONGEST_NAME);
}

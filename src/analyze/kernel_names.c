#include "analyze/kernel_names.h"

#define LONGEST_NAME 64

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
static struct slice function_of_mangled(struct slice symbol)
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
    return function;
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
                               slice_starts(word, "cutlass_") || slice_starts(word, "Flash");
        if (names_operation && slice_index(word, wrappers) < 0)
            return word;
    }
    return EMPTY_SLICE;
}

static bool is_general(struct slice function)
{
    static const char *const general[] = {"kernel",          "Kernel",
                                          "Kernel2",         "device_kernel",
                                          "reduce_kernel",   "multi_tensor_apply_kernel",
                                          "EigenMetaKernel", NULL};
    return slice_index(function, general) >= 0 || slice_find(function, "elementwise_kernel");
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

struct short_string short_kernel_name(struct slice symbol)
{
    struct slice arguments = EMPTY_SLICE;
    slice_strip(&symbol, " [clone .kd]");
    slice_strip(&symbol, ".kd");
    symbol = without_computed_type(symbol);
    struct slice function =
        slice_starts(symbol, "_Z") ? function_of_mangled(symbol) : function_of(symbol, &arguments);
    struct slice operation = is_general(function) ? operation_in(arguments) : EMPTY_SLICE;
    if (slice_find(function, "elementwise_kernel") && operation.size > 0)
        function = slice_of("elementwise");
    struct slice shown = utf8_prefix(function, LONGEST_NAME);
    if (operation.size == 0 || shown.size + strlen("<>") >= LONGEST_NAME)
        return format_short("%.*s%s", SLICE_ARGS(shown), shown.size < function.size ? "..." : "");
    return format_short("%.*s<%.*s>", SLICE_ARGS(shown),
                        SLICE_ARGS(utf8_prefix(operation, LONGEST_NAME - shown.size)));
}

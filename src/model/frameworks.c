#include "model/frameworks.h"

#include "model/trace.h"

const struct framework frameworks[FRAMEWORK_COUNT] = {
#define FRAMEWORK(id, ...) {__VA_ARGS__},
#include "model/frameworks.def"
};

const struct framework *trace_framework(const struct trace *trace)
{
    static const struct framework unknown;
    return trace->framework ? trace->framework : &unknown;
}

/* Each part between two stars is taken where it first fits, which never rules out a match. */
static bool matches_alternative(struct slice name, struct slice pattern)
{
    const char *star = memchr(pattern.at, '*', pattern.size);
    if (!star)
        return slice_equal(name, pattern);
    struct slice part = slice_between(pattern.at, star);
    if (part.size > name.size || memcmp(name.at, part.at, part.size) != 0)
        return false;
    name = slice_from(name, part.size);
    pattern = slice_from(pattern, part.size + 1);
    while ((star = memchr(pattern.at, '*', pattern.size))) {
        part = slice_between(pattern.at, star);
        const char *found = memmem(name.at, name.size, part.at, part.size);
        if (!found)
            return false;
        name = slice_from(name, (size_t)(found - name.at) + part.size);
        pattern = slice_from(pattern, part.size + 1);
    }
    return pattern.size <= name.size &&
           slice_equal(slice_from(name, name.size - pattern.size), pattern);
}

bool name_matches(struct slice name, const char *pattern)
{
    int first = name.size > 0 ? name.at[0] : 0;
    for (const char *start = pattern;;) {
        const char *end = strchr(start, '|');
        /* Every event may be tried against every row, and nearly all fail at their first byte. */
        if ((*start == '*' || *start == first) &&
            matches_alternative(name, end ? slice_between(start, end) : slice_of(start)))
            return true;
        if (!end)
            return false;
        start = end + 1;
    }
}

struct kind_row {
    const char *pattern;
    enum kind kind;
};

static ALWAYS_INLINE enum kind find_kind(struct slice name, const struct kind_row *rows,
                                         size_t count, enum kind otherwise)
{
    /* Unrolled, the patterns are constants, and most rows cost one comparison. */
#pragma GCC unroll 32
    for (size_t i = 0; i < count; i++) {
        const char *pattern = rows[i].pattern;
        bool may_fit =
            *pattern == '*' || strchr(pattern, '|') || (name.size > 0 && name.at[0] == *pattern);
        if (may_fit && name_matches(name, pattern))
            return rows[i].kind;
    }
    return otherwise;
}

enum kind kind_of_pytorch_range(struct slice name)
{
    static const struct kind_row rows[] = {
#define RANGE(pattern, kind) {pattern, kind},
#define ITERATION(pattern, what) {pattern, KIND_ITERATION},
#include "model/frameworks.def"
    };
    return find_kind(name, rows, COUNT_OF(rows), KIND_OPERATOR);
}

enum kind kind_of_xla_host_event(struct slice name)
{
    static const struct kind_row rows[] = {
#define XLA_HOST(pattern, kind) {pattern, kind},
#include "model/frameworks.def"
    };
    return find_kind(name, rows, COUNT_OF(rows), KIND_OTHER);
}

enum kind kind_of_xla_work(struct slice name)
{
    static const struct kind_row rows[] = {
#define XLA_WORK(pattern, kind) {pattern, kind},
#include "model/frameworks.def"
    };
    enum kind kind = find_kind(name, rows, COUNT_OF(rows), KIND_KERNEL);
    return kind == KIND_KERNEL && is_communication_kernel_name(name) ? KIND_COMMUNICATION_KERNEL
                                                                     : kind;
}

struct words_row {
    const char *pattern, *words;
};

/* The words of the first row that a name fits, or NULL. */
static const char *words_for(struct slice name, const struct words_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (name_matches(name, rows[i].pattern))
            return rows[i].words;
    return NULL;
}

const char *iteration_label(struct slice name)
{
    static const struct words_row rows[] = {
#define ITERATION(pattern, what) {pattern, what},
#include "model/frameworks.def"
    };
    return words_for(name, rows, COUNT_OF(rows));
}

const struct event_meaning *meaning_of_event(struct slice category, struct slice name)
{
    static const struct event_meaning rows[] = {
#define EVENT(id, ...) {FRAMEWORK_##id, __VA_ARGS__},
#include "model/frameworks.def"
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (slice_is(category, rows[i].category) && name_matches(name, rows[i].pattern))
            return &rows[i];
    return NULL;
}

/* Whether text starts with a word, in any case and with any underscores or dashes in it. */
static bool starts_with_word(struct slice text, const char *word)
{
    for (size_t i = 0; *word && i < text.size; i++) {
        if ((text.at[i] | 0x20) == *word)
            word++;
        else if (text.at[i] != '_' && text.at[i] != '-')
            return false;
    }
    return !*word;
}

bool is_communication_kernel_name(struct slice name)
{
    static const char *const words[] = {
#define COMMUNICATES(word) word,
#include "model/frameworks.def"
    };
    /* Inductor names a kernel after the operations around it, collectives included. */
    if (slice_starts(name, "triton_"))
        return false;
    for (size_t i = 0; i < name.size; i++) {
        char letter = name.at[i];
        /* Template arguments and parameters name types, and say nothing of what a kernel does. */
        if (letter == '<' || (letter == '(' && i > 0 && !is_one_of(name.at[i - 1], " :")))
            return false;
        bool starts_word =
            i == 0 || !is_letter(name.at[i - 1]) || (letter < 'a' && name.at[i - 1] >= 'a');
        for (size_t word = 0; starts_word && word < COUNT_OF(words); word++)
            if ((letter | 0x20) == words[word][0] &&
                starts_with_word(slice_from(name, i), words[word]))
                return true;
    }
    return false;
}

static uint32_t match_traits(struct slice name)
{
    static const struct {
        enum trait trait;
        const char *pattern;
    } rows[] = {
#define TRAIT(trait, pattern) {trait, pattern},
#include "model/frameworks.def"
    };
    uint32_t traits = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (!(traits & BIT(rows[i].trait)) && name_matches(name, rows[i].pattern))
            traits |= BIT(rows[i].trait);
    return traits;
}

/* The ranks of a job have the same names, and matching them anew would take a tenth of the time. */
uint32_t traits_of_name(struct slice name)
{
    static _Thread_local struct remembered names[2048];
    struct remembered *known;
    if (!recall(names, COUNT_OF(names), hash_bytes(name), &known))
        known->answer = match_traits(name);
    return known->answer;
}

/* What follows the first occurrence of a mark, or all of the text if there is none. */
static struct slice after(struct slice text, const char *mark)
{
    const char *found = slice_find(text, mark);
    return found ? slice_from(text, (size_t)(found - text.at) + strlen(mark)) : text;
}

struct slice function_of_frame(struct slice name)
{
    return slice_find(name, ".py:") ? after(after(name, ".py:"), " ") : after(name, "): ");
}

/* PyTorch writes "nn.Module: Linear_3", and Lightning "[pl][module]torch.nn.Linear: layers.0". */
struct slice module_instance(struct slice name)
{
    return after(name, ": ");
}

struct slice module_class(struct slice name)
{
    if (slice_starts(name, "[pl][module]")) {
        struct slice path = after(name, "[pl][module]");
        slice_split(&path, ':', &name);
        while (slice_find(name, "."))
            name = after(name, ".");
        return name;
    }
    struct slice instance = module_instance(name);
    struct slice class = instance;
    while (class.size > 0 && is_digit(class.at[class.size - 1]))
        class.size--;
    return class.size < instance.size && slice_strip(&class, "_") ? class : instance;
}

const char *users_spelling(struct slice name)
{
    static const struct words_row rows[] = {
#define SPELLING(pattern, words) {pattern, words},
#include "model/frameworks.def"
    };
    return words_for(name, rows, COUNT_OF(rows));
}

struct slice without_builtin_wrapping(struct slice name)
{
    if (!name_matches(name, "<built-in function *>|<built-in method *>"))
        return name;
    struct slice words = {name.at, name.size - 1};
    struct slice word = name;
    for (int i = 0; i < 3; i++)
        slice_split(&words, ' ', &word);
    return word;
}

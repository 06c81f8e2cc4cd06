#include "model/frameworks.h"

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
    struct slice alternatives = slice_of(pattern);
    for (struct slice one; slice_split(&alternatives, '|', &one);)
        if (matches_alternative(name, one))
            return true;
    return false;
}

uint32_t traits_of_name(struct slice name)
{
    static const struct {
        enum trait trait;
        const char *pattern;
    } rows[] = {
#define TRAIT(trait, pattern) {trait, pattern},
#include "model/frameworks.def"
#undef TRAIT
    };
    uint32_t traits = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (!(traits & BIT(rows[i].trait)) && name_matches(name, rows[i].pattern))
            traits |= BIT(rows[i].trait);
    return traits;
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
